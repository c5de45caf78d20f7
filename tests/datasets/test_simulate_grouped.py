import numpy as np
import pandas as pd
import pytest

from scsc.datasets import simulate_grouped


def test_the_data_follow_the_stored_truth():
    adata = simulate_grouped(2000, n_groups=7, means=[[0, 1], [5, 5], [-4, 2]])
    obs, truth = adata.obs, adata.uns["truth"]
    shares = pd.crosstab(obs["subject"], obs["cell_type"], normalize="index")
    np.testing.assert_allclose(shares, truth["weights"], atol=0.04)
    noise = adata.X - truth["means"][obs["cell_type"].cat.codes]
    np.testing.assert_allclose(noise.T @ noise / len(noise), np.eye(2), atol=0.04)
    assert obs["subgroup"].value_counts(sort=False).tolist() == [6000, 4000, 4000]


def test_the_seed_decides():
    assert (simulate_grouped(rng=1).X == simulate_grouped(rng=1).X).all()
    assert (simulate_grouped(rng=1).X != simulate_grouped(rng=2).X).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"means": [0, 1]}, "a column for each"),
        ({"weights": [1, -1, 1]}, "negative"),
        ({"n_groups": 2}, "n_groups"),
    ],
)
def test_nonsense_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        simulate_grouped(**options)
