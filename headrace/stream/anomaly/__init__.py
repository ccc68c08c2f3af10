"""Anomaly tasks: each key is judged against its own normal, with no labels."""
