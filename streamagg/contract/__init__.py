"""What users see: events, outputs, errors and topic names. It imports nothing else of ours."""
