"""The intake role: from the answers topic to the journal."""
