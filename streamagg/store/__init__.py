"""Checkpoints and model weights, in a folder or an object store."""
