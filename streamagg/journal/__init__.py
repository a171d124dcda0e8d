"""The journal: the ordered records from which every campaign's state follows."""
