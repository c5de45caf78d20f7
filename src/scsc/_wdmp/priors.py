"""The hyperparameters of W-DMP."""

import math
from dataclasses import dataclass, fields
from numbers import Real

_MOST_EXTRA_COMPONENTS = 100


@dataclass(frozen=True, kw_only=True)
class WdmpPriors:
    """Hyperparameters of :func:`scsc.tl.wdmp`.

    Means and variances are in the units of the data (for ``cluster="genes"``, of the z-scores)
    and apply to each of the d dimensions.

    Attributes
    ----------
    extra_components
        Lambda: the number of components beyond the first is Poisson with this mean.
    extra_components_shape
        If given, Lambda is learnt, under a Gamma prior with this shape and the mean above.
    psi_shape1, psi_shape2
        The Beta prior of a learnt psi.
    mean
        m0, the prior mean of a component's mean. ``None``: the data's, without wild values.
    mean_weight
        k0, the number of observations that this guess is worth. ``None``: 0.1, or less if a pilot
        search finds components many standard deviations from m0.
    variance_shape
        a0: a component's variance is inverse Gamma with this shape. In d dimensions its
        covariance is inverse Wishart with 2 a0 + d - 1 degrees of freedom. ``None``: (d + 3) / 2,
        or in several dimensions up to 16 times that, as best fits the pilot's components.
    variance_scale
        b0, the scale of that inverse Gamma. ``None``: such that the expected covariance is that
        of a typical component of the pilot. If it is given there is no pilot, and the defaults
        are k0 = 0.1 and a0 = (d + 3) / 2.
    coefficient_variance
        Prior variance of a regression coefficient, when covariate and values are standardised.
    """

    extra_components: float = 2.0
    extra_components_shape: float | None = None
    psi_shape1: float = 1.0
    psi_shape2: float = 1.0
    mean: float | None = None
    mean_weight: float | None = None
    variance_shape: float | None = None
    variance_scale: float | None = None
    coefficient_variance: float = 100.0

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is None and field.default is None:
                continue
            if isinstance(value, bool) or not isinstance(value, Real):
                raise TypeError(f"WdmpPriors.{field.name} must be a number, not {value!r}.")
            lowest, kind = (-math.inf, "") if field.name == "mean" else (0, "positive and ")
            if not lowest < float(value) < math.inf:
                raise ValueError(f"WdmpPriors.{field.name} must be {kind}finite, not {value}.")
            object.__setattr__(self, field.name, float(value))
        if self.extra_components > _MOST_EXTRA_COMPONENTS:
            raise ValueError(
                f"WdmpPriors.extra_components must be at most {_MOST_EXTRA_COMPONENTS}, "
                f"not {self.extra_components}."
            )
