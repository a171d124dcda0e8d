"""The exports of labeling platforms."""
