"""What leases that go by expected gain buy, on replays of real answers."""
