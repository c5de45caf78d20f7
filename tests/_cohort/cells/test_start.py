import numpy as np
from scipy import sparse

from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.sampler import Sampler
from scsc._cohort.cells.sparse import select_genes
from scsc._cohort.cells.start import correct_borders, first_tiles
from scsc._priors import TwoLevelPriors


def test_rare_types_get_tiles_beside_a_common_one():
    rng, types = np.random.default_rng(0), np.repeat(np.arange(9), [4000, *[20] * 8])
    centres = np.eye(12) * np.r_[2, [0.7] * 11][:, None]
    points = (centres[types] + rng.normal(0, 0.08, (len(types), 12))).astype(np.float32)
    tiles = first_tiles(points, np.zeros(len(types), int), 24, rng)
    assert tiles.max() == 23
    assert len(np.unique(types * 24 + tiles)) == 24


def test_cells_leave_a_small_tile_that_only_their_own_counts_hold_them_in():
    rng, types = np.random.default_rng(0), np.arange(240) % 2
    means = 0.1 + 0.25 * (np.arange(1500) % 10 == types[:, None])
    counts = sparse.csr_array(rng.poisson(means).astype(np.uint32))
    rows = select_genes(counts, np.arange(1500))
    cells = Cells.of(rows, np.ones(240), np.zeros(240, np.int64), np.zeros((1, 0), int))
    tiles = np.where(np.arange(240) < 24, 1 - types, types) + 2 * (np.arange(240) // 2 % 4)
    neighbours = (np.arange(240)[:, None] + 2 * np.arange(1, 11)) % 240

    def share_right(move):
        sampler = Sampler(cells, tiles, 8, TwoLevelPriors(), False, rng)
        for _ in range(3):
            sampler.update_parameters()
            move(sampler)
        return np.mean(sampler.states[:24] % 2 == types[:24])

    assert share_right(lambda sampler: correct_borders(sampler, neighbours)) > 0.9
    assert share_right(Sampler.update_states) < 0.5
