"""Training speech from flite, with exact alignments. No torch."""
