"""The engine's compiled loops. They allocate nothing: their callers make room first."""
