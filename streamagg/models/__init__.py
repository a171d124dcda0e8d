"""Batch aggregators: arrays in, arrays out. Only the neural modules import torch."""
