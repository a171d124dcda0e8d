"""The audit: a random sample of trusted labels, which measures a campaign and corrects it."""
