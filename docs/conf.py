"""Sphinx settings. The build needs no network and runs no notebook."""

import shutil
from importlib.metadata import version as installed_version
from pathlib import Path

project = "scsc"
author = "the scsc contributors"
copyright = author
release = installed_version("scsc")

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
# The benchmarks write the tables, which pages include.
exclude_patterns = ["_build", "tables"]
html_theme = "furo"

autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
myst_enable_extensions = ["colon_fence", "dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"

# Sphinx reads only below this folder, and the notebooks live beside it.
_here = Path(__file__).parent
(_here / "tutorials").mkdir(exist_ok=True)
for _notebook in (_here.parent / "tutorials").glob("*.ipynb"):
    shutil.copy(_notebook, _here / "tutorials")
