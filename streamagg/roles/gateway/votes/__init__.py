"""The gateway's copy of a campaign, for what no output topic holds."""
