"""The latent space, which is fixed before any network is trained, and the ways into and out of it."""
