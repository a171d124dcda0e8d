"""Where to buy answers, and what a campaign has spent."""
