"""Chains, random streams, threads and compilation."""
