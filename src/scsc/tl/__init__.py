"""Tools: fit a model and store the results in the AnnData."""
