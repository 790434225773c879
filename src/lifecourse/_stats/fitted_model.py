"""The base class of every regression and hazard model."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lifecourse._core.result import Result
from lifecourse._stats.coefficients import Coefficients
from lifecourse._stats.model_matrix import ModelSpecification

ALL_TERMS = "All terms"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedModel(Result):
    """A model with coefficients for terms. A subclass passes `coefficients` and `specification`.

    Attributes
    ----------
    table
        By term: the `estimate`, its `std_error`, `z`, `p_value` and 95% interval (`low`, `high`).
    covariance
        The covariance matrix of the estimates, labelled like `table`.
    tests
        A Wald test of each term's columns together, and of "All terms". With clusters it is
        referred to Hotelling's F.
    people, left_out
        The number of people used, counting frequencies, and the number of rows left out.
    """

    coefficients: Coefficients
    specification: ModelSpecification
    people: int
    left_out: int
    table: pd.DataFrame = field(init=False)
    covariance: pd.DataFrame = field(init=False)
    tests: pd.DataFrame = field(init=False)

    def __post_init__(self) -> None:
        index = self.coefficients.index
        covariance = pd.DataFrame(self.coefficients.covariance, index, index)
        object.__setattr__(self, "table", self.build_table())
        object.__setattr__(self, "covariance", covariance)
        object.__setattr__(self, "tests", self.coefficients.test_jointly(self._get_hypotheses()))

    def build_table(self) -> pd.DataFrame:
        """Return the coefficient table. A subclass may add columns, such as odds ratios."""
        return self.coefficients.to_table()

    def _get_hypotheses(self) -> dict[str, list[int]]:
        """Return the indices of each term's coefficients, across all outcomes."""
        column_names = self.specification.column_names
        columns_by_term = {
            term: [column_names[index] for index in indices]
            for term, indices in self.specification.term_indices.items()
        }
        if column_names:
            columns_by_term[ALL_TERMS] = column_names
        labels = self.coefficients.index.get_level_values("term")
        return {
            term: np.flatnonzero(labels.isin(columns)).tolist()
            for term, columns in columns_by_term.items()
        }
