"""Which answers count: repeats, edits and retractions are resolved here."""
