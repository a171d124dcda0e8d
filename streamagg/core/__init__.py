"""Events, the labeling graph and the online engine. No I/O, no clock, no torch."""
