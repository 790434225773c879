"""Type aliases for the NumPy arrays that every package uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]
type Int32Array = NDArray[np.int32]
type Int64Array = NDArray[np.int64]
type AnyArray = NDArray[Any]
