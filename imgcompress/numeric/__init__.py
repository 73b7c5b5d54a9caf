"""K-means, the truncated SVD and other numerical routines on plain arrays, unrelated to images."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
# An Array or a SciPy sparse matrix, which has no type that can be named without importing SciPy.
type Matrix = Any

# Called before each kernel is compiled, so that the command line can explain the delay.
compile_callbacks: list[Callable[[], object]] = []
