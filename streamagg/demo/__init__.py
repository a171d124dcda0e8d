"""A simulated crowd, and a live campaign that runs on it."""
