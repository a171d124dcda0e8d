"""Judges what a run wrote: against a recount of its input, and a replay of its journal."""
