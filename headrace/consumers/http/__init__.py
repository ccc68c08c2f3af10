"""The HTTP server of `run` and `demo`."""
