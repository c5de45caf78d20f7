"""The two-level model of Wu and Luo, with an exact sampler."""
