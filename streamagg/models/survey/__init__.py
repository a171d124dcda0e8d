"""What a campaign's votes show of its crowd, with no truth. Online and batch models share it."""
