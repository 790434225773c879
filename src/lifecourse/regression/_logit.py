"""Multinomial and binary logit."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_people, format_value, format_values, suggest_choice
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.typing import IndexArray
from lifecourse._sample.groups import Groups
from lifecourse._sample.people import PerPerson
from lifecourse._stats.fitted_model import FittedModel
from lifecourse._stats.formula import Terms
from lifecourse._stats.margins import compute_marginal_effects
from lifecourse._stats.optimize import find_separated_parameters, maximize_likelihood
from lifecourse.regression._estimation_sample import (
    INTERCEPT,
    EstimationSample,
    describe_exclusions,
    get_people,
)
from lifecourse.regression._multinomial_likelihood import MultinomialLikelihood

_INDEX_NAMES = ["outcome", "term"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Logit(FittedModel):
    """A fitted logit.

    Attributes
    ----------
    table
        By outcome and term: the `estimate` of the log odds against the reference, its robust
        `std_error`, `z`, `p_value`, 95% interval (`low`, `high`) and `odds_ratio`.
    covariance
        The robust covariance matrix of the estimates, labelled like `table`.
    tests
        A Wald test of each term's columns across all outcomes, and of "All terms".
    effects
        The columns of `table` for average marginal effects: the mean change in each outcome's
        probability, for a category against its reference or for a unit of a number.
    reference
        The outcome that the others are compared with.
    log_likelihood
        With sampling weights scaled to a mean of 1.
    people, left_out
        The number of people used, counting frequencies, and of rows with a missing value.
    """

    effects: pd.DataFrame
    reference: Hashable
    log_likelihood: float

    def build_table(self) -> pd.DataFrame:
        """Return the coefficient table with odds ratios."""
        with np.errstate(over="ignore"):
            return super().build_table().assign(odds_ratio=np.exp(self.coefficients.estimates))

    def to_document(self) -> Document:
        """Return the title and the coefficient table."""
        return Document(
            f"Logit against {format_value(self.reference)}: {format_people(self.people)}; "
            "robust errors",
            [Table("table", self.table, max_rows=200)],
            exclusions=describe_exclusions(self.left_out),
        )


@public
def logit(
    data: Any,
    outcome: PerPerson,
    terms: Terms,
    *,
    reference: Hashable = None,
    event: Hashable = None,
    cluster: PerPerson = None,
) -> Logit:
    """Fit a weighted multinomial logit, which is the binary logit if there are two outcomes.

    Errors are robust, and equal those of Stata's `mlogit [pweight]`. They treat a typology as
    fixed: see `cluster.robustness` for how far that holds.

    Parameters
    ----------
    data
        `Sequences`, `Channels`, `Distances` or `Events`, which provide covariates and weights.
    outcome
        A typology, a covariate, or a Series by id.
    terms
        A formula such as "sex + age + sex:age", or a list of covariates.
    reference
        The outcome that the others are compared with; by default the first.
    event
        One outcome to model against all the others together.
    cluster
        Groups, such as households, within which people are not independent. Tests and
        intervals, which are otherwise normal, then follow t on `cluster_df` degrees of freedom.

    Returns
    -------
    Logit
        The coefficients, their covariance, Wald tests and average marginal effects.
    """
    people = get_people(data)
    groups = people.group_by(outcome, "outcome")
    sample = EstimationSample.from_people(people, terms, groups.codes >= 0, cluster)
    specification = sample.matrix.specification
    labels, codes = _encode_outcomes(groups.select(sample.matrix.row_mask), reference, event)
    likelihood = MultinomialLikelihood(sample.matrix, codes, sample.weights, len(labels))

    column_names = [INTERCEPT, *specification.column_names]
    index = pd.MultiIndex.from_product([labels[1:], column_names], names=_INDEX_NAMES)
    parameters, log_likelihood, information = maximize_likelihood(
        likelihood.evaluate, np.zeros(len(index)), index.get_level_values("term")
    )
    covariance = sample.design.compute_robust_covariance(
        information, likelihood.compute_cell_scores(parameters), likelihood.cell_indices
    )

    jacobian = likelihood.build_jacobian()
    estimates = jacobian @ parameters
    coefficients = sample.build_coefficients(index, estimates, jacobian @ covariance @ jacobian.T)
    is_infinite = find_separated_parameters(information, jacobian)
    if is_infinite.any():
        warn(
            f"The term {format_values(index[is_infinite].unique('term'))} separates the outcomes: "
            "some combination never occurs, so its log odds are infinite and have no error. "
            "Marginal effects still hold. Merge categories or types to avoid this."
        )
    effect_names, effects, effect_covariance = compute_marginal_effects(
        partial(likelihood.compute_mean_probabilities, parameters),
        specification,
        likelihood.profiles,
        covariance,
    )
    effect_index = pd.MultiIndex.from_product([labels, effect_names], names=_INDEX_NAMES)
    return Logit(
        coefficients=coefficients.with_infinite(is_infinite, estimates),
        specification=specification,
        people=sample.design.count_people(),
        left_out=sample.excluded_count,
        effects=sample.build_coefficients(effect_index, effects, effect_covariance).to_table(),
        reference=labels[0],
        log_likelihood=log_likelihood,
    )


def _encode_outcomes(
    outcomes: Groups, reference: Hashable, event: Hashable
) -> tuple[list[Any], IndexArray]:
    """Return the outcome labels with the reference first, and each row's index among them."""
    labels = outcomes.labels
    if len(labels) < 2:
        raise InputError(
            f"The outcome is {format_values(labels)} in every row.",
            hint="It needs two or more values.",
        )
    if event is not None:
        if reference is not None:
            raise InputError(t"Give {Argument('event')} or {Argument('reference')}, not both.")
        event_index = _find_outcome(labels, "event", event)
        return ["the others", labels[event_index]], (outcomes.codes == event_index).astype(int)
    first = 0 if reference is None else _find_outcome(labels, "reference", reference)
    order = [first, *(index for index in range(len(labels)) if index != first)]
    return [labels[index] for index in order], np.argsort(order)[outcomes.codes]


def _find_outcome(labels: list[Any], parameter: str, value: Hashable) -> int:
    texts = [format_label(label) for label in labels]
    if format_label(value) not in texts:
        raise InputError(
            t"{Argument(parameter, value)} is not an outcome.", hint=suggest_choice(value, labels)
        )
    return texts.index(format_label(value))
