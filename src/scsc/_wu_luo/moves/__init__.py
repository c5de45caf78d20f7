"""Moves that leave the posterior invariant."""
