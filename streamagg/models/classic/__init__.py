"""Methods that do not need torch."""
