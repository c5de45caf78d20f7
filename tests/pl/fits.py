"""Fits that are only there to be drawn."""

import warnings

from tests import forms


def fit(adata, **options):
    """A short fit, without the cautions that such small cohorts earn."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        forms.fit(adata, **options)
