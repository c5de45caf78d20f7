"""The warnings that users may want to filter."""


class ConvergenceWarning(UserWarning):
    """Chains disagree or reached an upper bound, so the result needs a second look."""
