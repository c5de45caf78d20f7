"""Warm-up: a greedy search for the place where sampling starts."""
