# The entry for https://github.com/scverse/ecosystem-packages, as packages/scsc/meta.yaml.
# The list also requires project_home, documentation_home, install and contact: add them once the
# package has a public repository, a hosted manual, a release and a maintainer.
# Tags come from the list's vocabulary, and the list takes the version from the package index.
name: scsc
description: >-
  Bayesian clustering of cells into types and of subjects into subgroups, with uncertainty, for
  single-cell cohorts held in AnnData or MuData.
license: BSD-3-Clause
language: Python
category: ecosystem
primary_category: scRNA-seq
tags: [scRNA-seq, clustering, data integration, differential expression, probabilistic modeling]
test_command: pip install ".[test]" && pytest
