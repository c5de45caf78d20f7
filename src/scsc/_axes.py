"""Marks for the fields of a fit that follow the cells or the genes when an object is subset."""

from typing import Annotated

from numpy.typing import NDArray

PerCell = Annotated[NDArray, "obs"]
"""An array with a row for every cell of the object."""
PerGene = Annotated[NDArray, "var"]
"""An array with a row for every gene of the object, modelled or not."""
