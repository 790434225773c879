"""The likelihood of the multinomial logit."""

import numpy as np
import pandas as pd

from lifecourse._core.labels import combine_codes, factorize_sorted
from lifecourse._core.numeric import sum_by_code
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._stats.model_matrix import ModelMatrix
from lifecourse._stats.standardization import Standardization


class MultinomialLikelihood:
    """The likelihood on standardised columns, summed over profiles in sorted order.

    A profile is a unique row of variables, and a cell is a profile with an outcome. Outcome 0 is
    the reference. The parameters are an intercept and the slopes for each other outcome.
    """

    def __init__(
        self,
        matrix: ModelMatrix,
        outcome_codes: IndexArray,
        weights: FloatArray,
        outcome_count: int,
    ) -> None:
        variable_codes = [factorize_sorted(column)[0] for _, column in matrix.variables.items()]
        profile_codes = combine_codes(variable_codes)
        profile_rows = np.unique(profile_codes, return_index=True)[1]
        self.specification = matrix.specification
        self.profiles = matrix.variables.iloc[profile_rows]
        self.outcome_count = outcome_count
        self.parameter_count = (outcome_count - 1) * (matrix.values.shape[1] + 1)
        cell_codes = profile_codes * outcome_count + outcome_codes
        self.cells, self.cell_indices = np.unique(cell_codes, return_inverse=True)
        check_memory(
            24.0 * self.parameter_count * (len(self.cells) + self.parameter_count),
            job="The model",
            hint="Use fewer terms or outcomes.",
        )
        totals = sum_by_code(cell_codes, weights, len(profile_rows) * outcome_count)
        self.cell_weights = totals.reshape(-1, outcome_count)
        self.profile_weights = self.cell_weights.sum(axis=1)
        self.standardization, columns = Standardization.fit_transform(matrix.values[profile_rows])
        self.x = _prepend_intercept(columns)

    def build_jacobian(self) -> FloatArray:
        """Return the matrix that maps the parameters to the variables' original units."""
        block = self.standardization.build_jacobian(self.x.shape[1], slice(1, None), slice(1))
        return np.kron(np.eye(self.outcome_count - 1), block).astype(float)

    def evaluate(self, parameters: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return the log-likelihood, its gradient and the information."""
        log_probabilities = self._compute_log_probabilities(parameters, self.x)
        products = _multiply_by_outcome(np.exp(log_probabilities[:, 1:]), self.x)
        weighted_products = products * self.profile_weights[:, None]
        information = -weighted_products.T @ products
        column_count = self.x.shape[1]
        for start in range(0, self.parameter_count, column_count):
            block = slice(start, start + column_count)
            information[block, block] += weighted_products[:, block].T @ self.x
        gradient = (self.cell_weights[:, 1:].T @ self.x).ravel() - weighted_products.sum(axis=0)
        return float((self.cell_weights * log_probabilities).sum()), gradient, information

    def compute_cell_scores(self, parameters: FloatArray) -> FloatArray:
        """Return the unweighted score of one person in each cell."""
        profile_codes, outcome_codes = np.divmod(self.cells, self.outcome_count)
        probabilities = np.exp(self._compute_log_probabilities(parameters, self.x))
        residuals = np.eye(self.outcome_count)[outcome_codes] - probabilities[profile_codes]
        return _multiply_by_outcome(residuals[:, 1:], self.x[profile_codes])

    def compute_mean_probabilities(
        self, parameters: FloatArray, profiles: pd.DataFrame
    ) -> tuple[FloatArray, FloatArray]:
        """Return each outcome's mean probability for modified `profiles`, and its gradient."""
        columns = self.standardization.transform(self.specification.build_columns(profiles))
        x = _prepend_intercept(columns)
        probabilities = np.exp(self._compute_log_probabilities(parameters, x))
        weighted = probabilities * (self.profile_weights / self.profile_weights.sum())[:, None]
        numerator_term = np.eye(self.outcome_count)[:, 1:, None] * (weighted.T @ x)[:, None, :]
        denominator_term = weighted.T @ _multiply_by_outcome(probabilities[:, 1:], x)
        gradient = numerator_term.reshape(self.outcome_count, -1) - denominator_term
        return weighted.sum(axis=0), gradient

    def _compute_log_probabilities(self, parameters: FloatArray, x: FloatArray) -> FloatArray:
        logits = np.pad(x @ parameters.reshape(self.outcome_count - 1, -1).T, ((0, 0), (1, 0)))
        logits -= logits.max(axis=1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))


def _prepend_intercept(columns: FloatArray) -> FloatArray:
    return np.column_stack([np.ones(len(columns)), columns])


def _multiply_by_outcome(values: FloatArray, x: FloatArray) -> FloatArray:
    """Return the row-wise Kronecker product of `values`, by outcome, and `x`."""
    return (values[:, :, None] * x[:, None, :]).reshape(len(x), -1)
