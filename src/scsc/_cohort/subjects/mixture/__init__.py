"""A conjugate mixture of the subjects on a few axes, and its sampler."""
