"""The gateway's copy of the output topics."""
