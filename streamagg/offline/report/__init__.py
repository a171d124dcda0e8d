"""One HTML page about a campaign. Each module works out a section, and `templates` words it."""
