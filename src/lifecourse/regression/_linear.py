"""Weighted linear regression, for outcomes such as a sequence's entropy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_people, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import sum_by_code
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray
from lifecourse._sample.people import People, PerPerson
from lifecourse._stats.fitted_model import FittedModel
from lifecourse._stats.formula import Terms
from lifecourse._stats.standardization import Standardization
from lifecourse.regression._estimation_sample import (
    INTERCEPT,
    EstimationSample,
    describe_exclusions,
    get_people,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Linear(FittedModel):
    """A fitted linear model.

    Attributes
    ----------
    table
        By term: the `estimate`, its robust `std_error`, `z`, `p_value` and 95% interval.
    covariance
        The robust covariance matrix of the estimates, labelled like `table`.
    tests
        A Wald test of each term's columns together, and of "All terms".
    r2
        The weighted proportion of the outcome's variance that the terms explain.
    people, left_out
        The number of people used, counting frequencies, and of rows with a missing value.
    """

    r2: float

    def to_document(self) -> Document:
        """Return the title and the coefficient table."""
        return Document(
            f"Linear model: {format_people(self.people)}; R2 {self.r2:.4f}; robust errors",
            [Table("table", self.table)],
            exclusions=describe_exclusions(self.left_out),
        )


@public
def linear(data: Any, outcome: PerPerson, terms: Terms, *, cluster: PerPerson = None) -> Linear:
    """Fit weighted least squares to a number, such as an indicator or an MDS score.

    Errors are robust, and equal those of Stata's `regress [pweight]` and of R's `vcovCL` with HC1.

    Parameters
    ----------
    data
        `Sequences`, `Channels`, `Distances` or `Events`, which provide covariates and weights.
    outcome
        A numeric covariate, or a Series by id.
    terms
        A formula such as "sex + age + sex:age", or a list of covariates.
    cluster
        Groups, such as households, within which people are not independent. Tests and
        intervals, which are otherwise normal, then follow t on `cluster_df` degrees of freedom.

    Returns
    -------
    Linear
        The coefficients, their covariance, Wald tests and R².

    Examples
    --------
    >>> import lifecourse as lc
    >>> seqs = lc.from_wide(lc.datasets.mvad(), "Sep.93:Jun.99", id="id")
    >>> linear(seqs, lc.describe.indicators(seqs)["entropy"], "male").table.index.tolist()
    ['Intercept', 'male[yes]']
    """
    people = get_people(data)
    outcomes = _align_outcome(people, outcome)
    sample = EstimationSample.from_people(people, terms, ~np.isnan(outcomes), cluster)
    matrix = sample.matrix
    # Fitting the sorted unique rows makes the result independent of row order.
    rows = np.column_stack([matrix.values, outcomes[matrix.row_mask]])
    unique_rows, inverse_indices = np.unique(rows, axis=0, return_inverse=True)
    weights = sum_by_code(inverse_indices, sample.weights, len(unique_rows))
    y = unique_rows[:, -1]
    if not np.ptp(y):
        raise InputError(f"The outcome is {y[0]:g} in every row.", hint="It needs to vary.")

    standardization, columns = Standardization.fit_transform(unique_rows[:, :-1], weights)
    x = np.column_stack([np.ones(len(y)), columns])
    root_weights = np.sqrt(weights)
    parameters = np.linalg.lstsq(x * root_weights[:, None], y * root_weights)[0]
    residuals = y - x @ parameters
    covariance = sample.design.compute_robust_covariance(
        (x.T * weights) @ x, x * residuals[:, None], inverse_indices
    )

    person_count = sample.design.count_people()
    jacobian = standardization.build_jacobian(len(parameters), slice(1, None), slice(1))
    total_sum_of_squares = weights @ (y - np.average(y, weights=weights)) ** 2
    return Linear(
        coefficients=sample.build_coefficients(
            pd.Index([INTERCEPT, *matrix.specification.column_names], name="term"),
            jacobian @ parameters,
            jacobian @ covariance @ jacobian.T,
            inflation=(person_count - 1) / (person_count - len(parameters)),
        ),
        specification=matrix.specification,
        people=person_count,
        left_out=sample.excluded_count,
        r2=float(1 - weights @ residuals**2 / total_sum_of_squares),
    )


def _align_outcome(people: People, outcome: PerPerson) -> FloatArray:
    """Return each person's outcome, or NaN if it is missing."""
    values = people.align(outcome, "outcome")
    if not pd.api.types.is_numeric_dtype(values):
        raise InputError(
            t"{Argument('outcome', values.name)} does not hold numbers.", hint="Use logit."
        )
    outcomes = values.to_numpy(float, na_value=np.nan)
    if (is_infinite := np.isinf(outcomes)).any():
        raise InputError(
            f"The outcome is infinite for id {format_values(people.ids[is_infinite])}."
        )
    return outcomes
