"""The OpenAI-compatible speech server and its web page. docs/server.md describes the routes."""
