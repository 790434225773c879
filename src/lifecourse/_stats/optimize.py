"""Maximum likelihood by Newton's method, and the detection of infinite estimates."""

from collections.abc import Callable, Sequence

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.typing import BoolArray, FloatArray

type Likelihood = Callable[[FloatArray], tuple[float, FloatArray, FloatArray]]
"""From parameters to the log-likelihood, its gradient, and the information (minus the Hessian)."""

_MAX_ITERATIONS = 100
_MAX_STEP_HALVINGS = 40
_DECREMENT_TOLERANCE = 1e-10
_SEPARATION_VARIANCE = 1e6  # a model-based variance above this, on standardised columns


def maximize_likelihood(
    likelihood: Likelihood,
    start: FloatArray,
    names: Sequence[str],
    *,
    relative_error: float = 1e-12,
) -> tuple[FloatArray, float, FloatArray]:
    """Return the parameters, log-likelihood and information at the maximum.

    Uses Newton's method with step halving. `names` holds the term of each parameter, and
    `relative_error` is the numerical error of the log-likelihood.
    """
    parameters = start
    log_likelihood, gradient, information = likelihood(start)
    for _ in range(_MAX_ITERATIONS):
        step = _compute_newton_step(gradient, information)
        decrement = float(gradient @ step)
        for halving_count in range(_MAX_STEP_HALVINGS):
            candidate = parameters + step / 2**halving_count
            evaluation = likelihood(candidate)
            if evaluation[0] >= log_likelihood - relative_error * abs(log_likelihood):
                break
        else:
            break
        parameters = candidate
        log_likelihood, gradient, information = evaluation
        if decrement < _DECREMENT_TOLERANCE:
            return parameters, log_likelihood, information
    term = names[int(np.abs(step).argmax())]
    raise InputError(
        f"The model did not converge: the estimate of {format_value(term)} still changes. "
        "It may predict the outcome perfectly, or hold extreme values.",
        hint="Check it, or use fewer terms or categories.",
    )


def _compute_newton_step(gradient: FloatArray, information: FloatArray) -> FloatArray:
    """Use absolute eigenvalues, which give an ascent direction also where there is no concavity."""
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    curvatures = np.abs(eigenvalues)
    is_nonzero = curvatures > 1e-15 * curvatures.max(initial=0)
    directions = eigenvectors[:, is_nonzero]
    return np.asarray(directions @ (gradient @ directions / curvatures[is_nonzero]))


def find_separated_parameters(information: FloatArray, jacobian: FloatArray) -> BoolArray:
    """Return which estimates are infinite. `jacobian` maps standardised parameters to them."""
    directions = jacobian / np.linalg.norm(jacobian, axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    variances = (directions @ eigenvectors) ** 2 @ (1 / np.maximum(eigenvalues, 1e-14))
    return np.asarray(variances > _SEPARATION_VARIANCE)
