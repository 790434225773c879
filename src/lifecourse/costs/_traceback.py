"""Needleman-Wunsch with traceback: the optimal alignment itself, and not only its cost."""

import numpy as np
from numpy.typing import NDArray

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.typing import AnyArray, FloatArray

PAIR, INSERT, DELETE = range(3)
_TIE_TOLERANCE = 1e-9

type OperationArray = NDArray[np.uint8]


@kernel
def trace_alignment(
    x: AnyArray,
    y: AnyArray,
    substitution: FloatArray,
    indels: FloatArray,
    end_gap_factor: float,
    row_costs: FloatArray,
    operations: OperationArray,
    path: OperationArray,
) -> int:
    """Write the edit operations that align `x` to `y` into `path`, last first; return their count.

    A gap at either end costs `end_gap_factor` times its indel cost. Ties are broken in the order
    `PAIR`, `INSERT`, `DELETE`. The last three arguments come from `allocate_traceback_workspace`.
    """
    x_length, y_length = len(x), len(y)
    for i in range(x_length + 1):
        insert_factor = end_gap_factor if i in (0, x_length) else 1.0
        diagonal_cost = left_cost = 0.0
        for j in range(y_length + 1):
            min_cost = 0.0 if i + j == 0 else np.inf
            operation = PAIR
            if i and j:
                min_cost = diagonal_cost + substitution[x[i - 1], y[j - 1]]
            cost = left_cost + insert_factor * indels[y[j - 1]] if j else np.inf
            if cost < min_cost - _TIE_TOLERANCE:
                min_cost, operation = cost, INSERT
            diagonal_cost = row_costs[j]
            delete_factor = end_gap_factor if j in (0, y_length) else 1.0
            cost = diagonal_cost + delete_factor * indels[x[i - 1]] if i else np.inf
            if cost < min_cost - _TIE_TOLERANCE:
                min_cost, operation = cost, DELETE
            row_costs[j] = left_cost = min_cost
            operations[i, j] = operation
    step_count = 0
    i, j = x_length, y_length
    while i or j:
        operation = operations[i, j]
        path[step_count] = operation
        step_count += 1
        i, j = i - (operation != INSERT), j - (operation != DELETE)
    return step_count


def allocate_traceback_workspace(
    x_length: int, y_length: int
) -> tuple[FloatArray, OperationArray, OperationArray]:
    """Return `row_costs`, `operations` and `path` for sequences of up to these lengths."""
    operations = np.empty((x_length + 1, y_length + 1), np.uint8)
    return np.zeros(y_length + 1), operations, np.empty(x_length + y_length, np.uint8)
