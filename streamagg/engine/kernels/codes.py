"""Negative numbers that stand in for a label or a class. Checkpoints store them."""

ABSENT = -1  # the row does not count, or only hides a worker's earlier answers
SKIP = -2
OUTSIDE = -3  # the label is kept, but belongs to no class
