"""The subject level of the cohort model: subgroups, given the cell types."""
