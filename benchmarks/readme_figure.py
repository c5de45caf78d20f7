"""Remake docs/kang_umap.png, the README's figure, from a default fit."""

from pathlib import Path

import scanpy as sc
from matplotlib import pyplot as plt

import scsc

adata = scsc.datasets.kang()
scsc.tl.two_level_cluster(adata, "subject", progress=False)
sc.pp.neighbors(adata, use_rep="X_scsc")
sc.tl.umap(adata)

figure, (types, treatment, subjects) = plt.subplots(1, 3, figsize=(13, 3.7), layout="constrained")
scsc.pl.embedding(adata, ax=types)
scsc.pl.embedding(adata, color="condition", ax=treatment)
scsc.pl.subjects(adata, color="condition", ax=subjects)
figure.savefig(Path(__file__).parents[1] / "docs" / "kang_umap.png", dpi=110)
