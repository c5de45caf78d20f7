"""Fit a simulated cohort, compare the result with the truth, and save quickstart.png."""

from matplotlib import pyplot as plt
from sklearn.metrics import adjusted_rand_score

import scsc

adata = scsc.datasets.simulate_cohort()
scsc.tl.two_level_cluster(adata, subject_key="subject")

subjects = scsc.get.subjects(adata)
print(f"{adata.n_obs:,} cells x {adata.n_vars:,} genes from {len(subjects)} subjects")
for name, label in {"cell_type": "Cell types", "subgroup": "Subgroups"}.items():
    truth, found = adata.obs[name], adata.obs[f"scsc_{name}"]
    print(
        f"{label}: {found.nunique()} found, {truth.nunique()} simulated; "
        f"adjusted Rand index {adjusted_rand_score(truth, found):.2f}"
    )

genes = scsc.get.differential_expression(adata, "subgroup")
called = genes[genes["significant"] & (genes["cell_type"] == "all")]
print(f"{called['gene'].nunique()} genes differ between the subgroups. The surest:")
top = called.nsmallest(5, "p_value")[["gene", "log2_fold_change", "lower", "upper"]]
print(top.to_string(index=False, float_format="{:.2f}".format))

adata.obs["Simulated"] = adata.obs["subgroup"]
scsc.pl.two_level_cluster(adata, color="Simulated", show=False)
plt.savefig("quickstart.png")
print("Saved quickstart.png")
