"""How good the labels, the confidence and the worker flags are."""
