# The entry for https://github.com/scverse/ecosystem-packages, as packages/scsc/meta.yaml.
# The list also requires project_home, documentation_home, install and contact: add them once the
# package has a public repository, a hosted manual, a release and a maintainer.
name: scsc
description: >-
  Bayesian clustering of cells into types and of subjects into subgroups, with uncertainty, for
  single-cell cohorts held in AnnData or MuData.
license: BSD-3-Clause
category: ecosystem
version: 0.1.0
tags: [Bayesian nonparametrics, clustering, cohort, differential expression, scRNA-seq]
test_command: pip install ".[test]" && pytest
