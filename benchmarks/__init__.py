"""Measurements. They take their data from a folder that you name."""
