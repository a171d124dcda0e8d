"""A campaign's labeling graph and its estimates. No I/O, no clock, no torch."""
