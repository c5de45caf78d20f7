"""Simulated and public data."""
