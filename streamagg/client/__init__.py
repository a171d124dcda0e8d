"""Talks to a running deployment: send, export, subscribe and dead letters."""
