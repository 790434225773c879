"""Discrete-time models: a logit or complementary log-log regression on person-periods."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Literal

import numpy as np

from lifecourse._core.public_api import public
from lifecourse._core.validation import validate_choice
from lifecourse._parsing.frames import Table
from lifecourse._stats.formula import Terms
from lifecourse.survival._data.alignment import PerRow
from lifecourse.survival._data.episode_splitting import (
    split_into_periods,
    validate_integer_times,
    validate_regular_observation,
)
from lifecourse.survival._data.from_table import to_histories
from lifecourse.survival._data.histories import Histories
from lifecourse.survival._models.model_data import (
    CompleteCases,
    build_model_data,
    count_workspace_rows,
    get_model_variables,
    select_complete_cases,
)
from lifecourse.survival._models.period_likelihood import LINKS, PeriodLikelihood
from lifecourse.survival._models.random_intercept import RandomInterceptLikelihood
from lifecourse.survival._models.result import HazardModel, fit_model

# Stateful transforms, such as splines, take their knots or their centre from the person-periods.
_STATEFUL_TRANSFORM_PATTERN = re.compile(r"\b(bs|cc|cr|cs|poly|center|scale|standardize)\(")


@public
def discrete_time(
    table: Table | Histories,
    terms: Terms | None = None,
    *,
    start: PerRow = None,
    stop: PerRow = None,
    event: PerRow = None,
    link: Literal["logit", "cloglog"] = "logit",
    baseline: Literal["period", "constant"] = "period",
    frailty: PerRow = None,
    id: PerRow = None,
    weights: PerRow = None,
    frequency_weights: bool = False,
    cluster: PerRow = None,
) -> HazardModel:
    """Model the probability h of the event in period t, given none before: link(h) = aₜ + x'β.

    Times are integers, and a row contributes each of its periods (Allison 1982). With sampling
    weights or clusters, standard errors are robust. In R: `glm` and `glmer` on person-periods; in
    Stata: `logit`, `cloglog`, `melogit` and `mecloglog`.

    Parameters
    ----------
    table, start, stop, event, id, weights, frequency_weights, cluster
        See `read_histories`.
    terms
        A formula, a column name, or a list of columns. It may use "period", which is t for
        (t − 1, t].
    link
        "logit" gives odds ratios, and "cloglog" gives hazard ratios.
    baseline
        An intercept for each "period", or a "constant" one, to which terms such as
        "period + I(period ** 2)" can add a trend.
    frailty
        Gives each group, such as a household or a person with several spells, a normal random
        intercept. A group's sampling weight is its members' mean, and theirs are relative to it.

    Returns
    -------
    HazardModel
        The log odds ratios or log hazard ratios, the intercepts, and any "sd(frailty)".

    References
    ----------
    Allison, P. D. (1982). Discrete-time methods for the analysis of event histories. Sociological
    Methodology.
    """
    validate_choice("link", link, LINKS)
    validate_choice("baseline", baseline, ("period", "constant"))
    data = to_histories(table, start, stop, event, id, weights, frequency_weights, cluster)
    data = _infer_period_length(data)
    validate_integer_times(data)
    if baseline == "constant":
        validate_regular_observation(data)
    groups = None if frailty is None else data.align_to_rows(frailty, "frailty")
    if _needs_period_rows(data, terms):
        data, rows = split_into_periods(data)
        groups = None if groups is None else groups.iloc[rows].set_axis(data.table.index)
    data, time_columns = _add_period_column(data)
    cases = select_complete_cases(data, terms, {"frailty": groups}, time_columns)
    model_data = build_model_data(cases, _count_fit_rows(cases, has_frailty=groups is not None))
    fixed_likelihood = PeriodLikelihood(model_data, LINKS[link], baseline, time_columns)
    if groups is None:
        fixed_likelihood.check_covariance_memory()
        return fit_model(fixed_likelihood)
    mixed_likelihood = RandomInterceptLikelihood(fixed_likelihood)
    fixed_likelihood.check_score_memory(mixed_likelihood.group_count)
    model = fit_model(mixed_likelihood)
    group_effects = mixed_likelihood.compute_group_effects(model._fit.parameters)
    return replace(model, group_effects=group_effects)


def _count_fit_rows(cases: CompleteCases, *, has_frailty: bool) -> int:
    """Return the largest number of model-matrix rows that the fit holds at one time."""
    design = cases.data.design
    if not has_frailty:
        return len(design) + count_workspace_rows(design)
    if design.has_sampling_weights and design.cluster_codes is None:
        design = design.with_clusters(cases.groups.codes)
    # The likelihood keeps a second matrix, sorted by group, and each group's score.
    return 2 * len(design) + len(cases.groups.labels) + count_workspace_rows(design)


def _infer_period_length(data: Histories) -> Histories:
    """Recognise a table from `person_periods`, in which each row is one period of any length."""
    if "period" not in data.table.columns or not np.array_equal(data.table["period"], data.stop):
        return data
    lengths = np.unique(data.stop - data.start)
    if len(lengths) == 1 and lengths[0] >= 1:
        return replace(data, observation_step=float(lengths[0]))
    return data


def _needs_period_rows(data: Histories, terms: Terms | None) -> bool:
    """Return whether the model's columns vary within a row, or depend on its number of periods."""
    is_formula = isinstance(terms, str) and terms not in data.table.columns
    if is_formula and _STATEFUL_TRANSFORM_PATTERN.search(str(terms)):
        return True
    if "period" in data.table.columns:
        return False
    return "period" in get_model_variables(data, terms, ["period"])


def _add_period_column(data: Histories) -> tuple[Histories, tuple[Hashable, ...]]:
    """If each row is one period, add "period". Also return the columns that hold the period."""
    table = data.table.copy(deep=False)
    time_columns = []
    if (np.round(data.stop - data.start) == data._period_length).all():
        if "period" not in table.columns:
            table["period"] = data.stop
        candidates = "period", data.roles["stop"]
        time_columns = [name for name in candidates if np.array_equal(table[name], data.stop)]
    # Values now align with these rows only, while messages still name the source rows.
    return replace(data, table=table, source_index=table.index[:0]), tuple(time_columns)
