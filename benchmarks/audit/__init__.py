"""What an audit teaches, certifies and measures, on the public datasets."""
