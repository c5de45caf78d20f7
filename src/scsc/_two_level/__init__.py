"""The two-level model of cells and subjects, on arrays."""
