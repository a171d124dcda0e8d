"""The long-running parts: they move records between the log, the store and the core."""
