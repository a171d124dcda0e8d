"""From a campaign's estimates to the records of the output topics."""
