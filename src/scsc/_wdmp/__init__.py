"""Dependent mixtures for grouped data, on arrays."""
