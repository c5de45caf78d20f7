"""Summaries of posterior draws, for both models."""
