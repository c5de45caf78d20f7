"""The zero-inflated Poisson-lognormal likelihood, with latent rates and counts integrated out."""
