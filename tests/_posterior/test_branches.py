import numpy as np

from scsc._posterior.branches import branch_stability
from scsc._posterior.types import StateTree

# ((0, 1), 2), and (0, (1, 2)).
TREE = np.array([[0, 1, 0.5, 2], [3, 2, 2.0, 3]])
OTHER = np.array([[1, 2, 0.5, 2], [3, 0, 2.0, 3]])
STATES = np.repeat([0, 1, 2], [6, 2, 2])


def test_a_branch_that_a_draws_tree_lacks_has_its_overlap_with_the_closest():
    tree = StateTree(TREE, np.array([TREE, OTHER]))
    found = branch_stability(tree, STATES, np.column_stack([STATES, STATES]))
    np.testing.assert_allclose(found, [1, 1, 1, (1 + 8 / 10) / 2, 1])


def test_cells_that_change_states_count_against_the_branches_they_leave_or_enter():
    drawn = np.repeat([0, 1, 2], [5, 3, 2])
    found = branch_stability(StateTree.certain(TREE), STATES, drawn[:, None])
    np.testing.assert_allclose(found, [5 / 6, 2 / 3, 1, 1, 1])


def test_a_branch_without_cells_has_none():
    found = branch_stability(StateTree.certain(TREE), STATES[:8], STATES[:8, None])
    np.testing.assert_array_equal(found, [1, 1, np.nan, 1, 1])
