"""Injects faults into real processes on real brokers, and checks what they wrote."""
