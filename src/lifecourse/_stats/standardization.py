"""Centre and scale a model's columns for fitting, and map the estimates to the original units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lifecourse._core.typing import FloatArray


@dataclass(frozen=True, eq=False)
class Standardization:
    """The mean and the standard deviation of each column."""

    center: FloatArray
    scale: FloatArray

    @classmethod
    def fit_transform(
        cls, columns: FloatArray, weights: FloatArray | None = None
    ) -> tuple[Self, FloatArray]:
        """Return the standardisation of `columns` and its result. `weights` affect the centre."""
        center = np.average(columns, axis=0, weights=weights) if columns.size else np.zeros(0)
        x = np.subtract(columns, center, order="C")
        scale = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
        x /= scale
        return cls(center, scale), x

    def transform(self, columns: FloatArray) -> FloatArray:
        """Standardise other values of the same columns."""
        return (columns - self.center) / self.scale

    def build_jacobian(self, parameter_count: int, slopes: slice, intercepts: slice) -> FloatArray:
        """Return the matrix that maps standardised parameters to the original units.

        `slopes` selects the coefficients of the columns, and `intercepts` the parameters that
        absorb the centring. Other parameters are unchanged.
        """
        jacobian = np.eye(parameter_count)
        jacobian[slopes, slopes] /= self.scale
        jacobian[intercepts, slopes] = -self.center / self.scale
        return jacobian
