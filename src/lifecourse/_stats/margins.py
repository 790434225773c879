"""Average marginal effects, with their covariance by the delta method."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.labels import format_label
from lifecourse._core.typing import FloatArray
from lifecourse._stats.model_matrix import ModelSpecification

_RELATIVE_STEP = 1e-5  # of a central difference, in standard deviations

type MeanPrediction = Callable[[pd.DataFrame], tuple[FloatArray, FloatArray]]
"""From variables to each outcome's mean prediction, and its gradient in the parameters."""


@dataclass(frozen=True, eq=False)
class _Contrast:
    """Two versions of the variables, which differ in one variable by `step`."""

    name: str
    treated: pd.DataFrame
    baseline: pd.DataFrame
    step: float = 1.0


def compute_marginal_effects(
    predict_mean: MeanPrediction,
    specification: ModelSpecification,
    variables: pd.DataFrame,
    covariance: FloatArray,
) -> tuple[list[str], FloatArray, FloatArray]:
    """Return the names of the effects, and their estimates and covariance by outcome, then name."""
    names = []
    effects = []
    gradients = []
    for contrast in _iterate_contrasts(specification, variables):
        treated_mean, treated_gradient = predict_mean(contrast.treated)
        baseline_mean, baseline_gradient = predict_mean(contrast.baseline)
        names.append(contrast.name)
        effects.append((treated_mean - baseline_mean) / contrast.step)
        gradients.append((treated_gradient - baseline_gradient) / contrast.step)
    jacobian = np.stack(gradients, axis=1).reshape(-1, len(covariance))
    return names, np.ravel(effects, "F"), jacobian @ covariance @ jacobian.T


def _iterate_contrasts(
    specification: ModelSpecification, variables: pd.DataFrame
) -> Iterator[_Contrast]:
    """Yield each category against its reference, and a small step in each number."""

    def assign(name: Hashable, values: Any) -> pd.DataFrame:
        table = variables.copy(deep=False)
        table[name] = pd.Series(values, variables.index, variables[name].dtype)
        return table

    for name, column in variables.items():
        if column.dtype == "category":
            reference, *levels = column.cat.categories
            for level in levels:
                yield _Contrast(f"{name}[{level}]", assign(name, level), assign(name, reference))
        elif specification.is_categorical(name) or set(column) == {0, 1}:
            reference, *levels = np.unique(column)
            for level in levels:
                label = f"{name}[{format_label(level)}]"
                yield _Contrast(label, assign(name, level), assign(name, reference))
        else:
            step = _RELATIVE_STEP * float(np.sort(column).std())
            above = assign(name, column.to_numpy() + step)
            below = assign(name, column.to_numpy() - step)
            yield _Contrast(str(name), above, below, 2 * step)
