"""The type of arrays. It is apart, so that annotating with it does not import numpy."""

from typing import Any

lazy from numpy.typing import NDArray

type Array = NDArray[Any]
