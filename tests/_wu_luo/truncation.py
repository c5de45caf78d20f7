"""Bounds on the L1 distance between the truncated and the infinite model's laws of the counts."""


def truncation_bound(n_subjects, n_cells, max_states, max_subgroups, nu, concentration):
    """Theorem 1 of Wu and Luo, if ``concentration`` is gamma; the model itself calls for alpha."""
    subjects_within = (1 - (nu / (1 + nu)) ** (max_subgroups - 1)) ** n_subjects
    cells_within = (1 - (concentration / (1 + concentration)) ** (max_states - 1)) ** n_cells
    return 4 * (1 - subjects_within * cells_within)
