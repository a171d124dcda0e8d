"""The aggregator role: from the journal to the output topics."""
