"""The default model: cells, then types, then subjects."""
