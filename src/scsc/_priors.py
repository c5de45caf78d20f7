"""The hyperparameters of the two-level model."""

from dataclasses import dataclass, fields
from math import isfinite
from numbers import Real

_COHORT_ONLY = ("subgroup_gap", "subject_tail_dof", "subject_variance", "batch_")
_ORIGINAL_ONLY = ("effect_", "subgroup_mean_", "subgroup_variance_", "variance_", "dropout_")


@dataclass(frozen=True, kw_only=True)
class TwoLevelPriors:
    """Hyperparameters for :func:`scsc.tl.two_level_cluster`.

    Symbols are those of Wu and Luo. Effects are on the natural log scale. A field ending in
    ``_centre`` is a normal prior's mean and may be any number; all others are positive. Both
    models read a field unless it names one. A fit refuses a changed field that it would not read.
    """

    state_concentration_shape: float = 1.0
    """Shape of the gamma prior on alpha, which sets how many states to expect."""
    state_concentration_rate: float = 1.0
    """Rate of the gamma prior on alpha."""
    subgroup_concentration: float = 0.5
    """nu, which sets how many subgroups to expect."""
    subgroup_gap: float = 5.5
    """The distance, in deviations of their subjects, of clear subgroups (cohort model)."""
    subject_tail_dof: float = 4.0
    """Of the Student noise: the fewer, the more groups differ in spread (cohort model)."""
    composition_concentration: float | None = None
    """gamma: how closely proportions of states follow the shared ones. ``None`` learns it."""
    composition_concentration_shape: float = 1.0
    """Shape of the gamma prior on a learnt gamma."""
    composition_concentration_rate: float = 0.05
    """Rate of the gamma prior on a learnt gamma."""

    effect_mean_centre: float = 0.0
    """u_mu: prior mean of the mean cell-type effect (original model)."""
    effect_mean_variance: float = 25.0
    """omega_mu^2: its prior variance (original model)."""
    effect_variance_shape: float = 1.0
    """b_mu1: shape of the inverse-gamma prior on the types' variance (original model)."""
    effect_variance_scale: float = 0.02
    """b_mu2: its scale (original model)."""

    subgroup_mean_centre: float = 0.0
    """u_beta: prior mean of the mean subgroup effect (original model)."""
    subgroup_mean_variance: float = 1e-4
    """omega_beta^2: its prior variance, small as it is a mean over genes (original model)."""
    subgroup_variance_shape: float = 0.5
    """b_beta1: shape of the inverse-gamma prior on the subgroups' variance (original model)."""
    subgroup_variance_scale: float = 1e-6
    """b_beta2: its scale, small so that subgroups may differ in composition alone (original
    model)."""

    subject_variance: float = 0.01
    """Prior variance of a subject's factor on a gene, in the model of cells (cohort model)."""
    batch_variance: float = 1.0
    """Prior variance of a batch's effect on a gene (cohort model, with ``batch_key``)."""

    variance_shape: float = 0.5
    """b_sigma1: shape of the inverse-gamma prior on a gene's variance between cells (original
    model)."""
    variance_scale: float = 0.005
    """b_sigma2: its scale (original model)."""

    dropout_intercept_centre: float = -2.0
    """eta_lambda0: prior mean of the dropout intercepts, or of their level if that is learnt
    (original model)."""
    dropout_intercept_variance: float = 0.01
    """tau_lambda0^2: variance of the intercepts between genes (original model)."""
    dropout_slope_centre: float = -2.0
    """eta_lambda1: the same for the slopes, which are negative (original model)."""
    dropout_slope_variance: float = 0.01
    """tau_lambda1^2: variance of the slopes between genes (original model)."""
    dropout_level_variance: float | None = 2.0
    """Prior variance of the two levels. ``None`` fixes them at their centres, as the paper does
    (original model)."""

    marker_share: float | None = None
    """q: prior probability that a gene is a marker. ``None`` learns it from a uniform prior
    (with ``select_genes``)."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is None and "None" in str(field.type):
                continue
            signed = field.name.endswith("_centre")
            if not (isinstance(value, Real) and isfinite(value) and (signed or float(value) > 0)):
                kind = "a finite" if signed else "a positive"
                raise ValueError(f"{field.name} must be {kind} number, not {value!r}.")
        if self.marker_share is not None and self.marker_share >= 1:
            raise ValueError(f"marker_share must be below 1, not {self.marker_share!r}.")


def refuse_unread(priors: TwoLevelPriors, model: str, *, batches: bool, select_genes: bool) -> None:
    """Refuse a changed prior that the fit would ignore."""
    other, unread = ("original", _ORIGINAL_ONLY) if model == "cohort" else ("cohort", _COHORT_ONLY)
    needs = dict.fromkeys(unread, f"model={other!r}")
    if not batches:
        needs.setdefault("batch_variance", "batch_key")
    if not select_genes:
        needs["marker_share"] = "select_genes=True"
    if priors.composition_concentration is not None:
        needs["composition_concentration_"] = "composition_concentration=None"
    for field in fields(priors):
        for start, need in needs.items():
            if field.name.startswith(start) and getattr(priors, field.name) != field.default:
                raise ValueError(
                    f"priors.{field.name} has no effect on this fit, as it is read only with "
                    f"{need}. Leave it at {field.default}, or pass that."
                )
