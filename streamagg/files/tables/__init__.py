"""From cells to events."""
