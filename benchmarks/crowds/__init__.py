"""The crowds that accuracy is fitted and scored on: public, thinned and simulated."""
