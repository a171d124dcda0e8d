"""Events from users' files, and results as CSV."""
