"""Aggregates a whole file or frame at once, with no log."""
