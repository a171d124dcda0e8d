"""The committee: several batch models, pooled into one posterior."""
