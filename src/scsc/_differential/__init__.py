"""Differential expression and composition from per-subject sums, on arrays."""
