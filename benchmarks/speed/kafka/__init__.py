"""The parts that run through a real broker, with the peers and what drives them."""
