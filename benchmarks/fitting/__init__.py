"""Fits the constants of streamagg/models/fitted.py, on all crowds or with a family left out."""
