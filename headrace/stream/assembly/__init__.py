"""Putting an event's row together from several records: sources, pivot and fill."""
