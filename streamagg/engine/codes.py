"""Numbers with a fixed meaning in the graph and the estimators. Checkpoints store them."""

# These stand in for a label or a class, which count from 0.
ABSENT = -1  # the row does not count, or only hides a worker's earlier answers
SKIP = -2
OUTSIDE = -3  # the label is kept, but belongs to no class

NO_LABEL = -1  # the estimate of a task that has no vote and no gold
ANONYMOUS = 0  # the worker of answers that name none
NO_ID = 0
