"""Counts and groups in, results out."""
