"""Methods that need only NumPy and SciPy."""
