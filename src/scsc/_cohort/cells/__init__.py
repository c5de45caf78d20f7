"""The model of the cells: its input, its chains, and scoring new cells."""
