"""LAA and ATHENA. Only this package imports torch."""
