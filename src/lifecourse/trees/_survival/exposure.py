"""Event histories as Poisson data: each row's events, and its exposure to one baseline hazard."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._sample.from_table import normalize_ids
from lifecourse.survival._data.histories import Histories
from lifecourse.survival._risk_sets import RiskSets
from lifecourse.trees._p_values import RowOutcomes
from lifecourse.trees._predictors import Predictor

type BaselineMethod = Literal["nelson_aalen", "piecewise", "constant"]
BASELINE_METHODS = ("nelson_aalen", "piecewise", "constant")

EVENTS, EXPOSURE, PEOPLE = range(3)
"""The indices of `ExposureSample.columns`."""

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class ExposureSample:
    """The rows that a survival tree is grown on, in content order.

    Attributes
    ----------
    exposure
        The increase of the pooled cumulative hazard while each row is at risk.
    person_fractions
        Each row's fraction of its person's time at risk, so that splitting a row adds no people.
    unit_codes, unit_frequencies
        Each row's independent unit, and the number of identical units that it represents.
    frailty_codes
        Each row's frailty group, or None without a frailty.
    training_fractions
        The fraction of each row's frequency that cross-validation does not hold out.
    """

    data: Histories
    baseline: BaselineMethod
    exposure: FloatArray
    person_fractions: FloatArray
    unit_codes: IndexArray
    unit_frequencies: FloatArray
    frailty_codes: IndexArray | None
    training_fractions: FloatArray

    @classmethod
    def from_histories(
        cls, data: Histories, baseline: BaselineMethod, frailty_codes: IndexArray | None
    ) -> Self:
        """Compute the exposure of `data` to the baseline hazard that is estimated from it."""
        durations = data.stop - data.start
        person_durations = np.bincount(data.person_codes, durations)[data.person_codes]
        unit_frequencies = np.ones(len(data))
        if frailty_codes is not None:
            unit_codes = frailty_codes
        elif "cluster" in data.roles:
            unit_codes = _rank_role_values(data, "cluster")
        else:
            has_ids = "id" in data.roles
            unit_codes = _rank_role_values(data, "id") if has_ids else np.arange(len(data))
            np.maximum.at(unit_frequencies, unit_codes, data.design.get_frequencies())
            unit_frequencies = unit_frequencies[unit_codes]
        return cls(
            data=data,
            baseline=baseline,
            exposure=compute_exposure(data, baseline),
            person_fractions=durations / person_durations,
            unit_codes=unit_codes,
            unit_frequencies=unit_frequencies,
            frailty_codes=frailty_codes,
            training_fractions=np.ones(len(data)),
        )

    def with_training_fractions(self, fractions: FloatArray) -> Self:
        """Return the same rows, with their weights and frequencies multiplied by `fractions`."""
        return replace(self, training_fractions=fractions)

    @cached_property
    def weights(self) -> FloatArray:
        """Each row's scaled weight in the training sample."""
        return self.data.scaled_weights * self.training_fractions

    @cached_property
    def columns(self) -> FloatArray:
        """Each row's weighted `EVENTS`, weighted `EXPOSURE`, and number of `PEOPLE`."""
        frequencies = self.data.design.get_frequencies() * self.training_fractions
        return np.column_stack(
            [
                self.weights * self.data.event,
                self.weights * self.exposure,
                frequencies * self.person_fractions,
            ]
        )

    @cached_property
    def outcomes(self) -> RowOutcomes:
        """The input of the tests. A unit's rows can be dependent if it has several events."""
        data = self.data
        has_dependent_rows = (
            self.frailty_codes is None and np.bincount(self.unit_codes[data.event]).max() > 1
        )
        scale = data.design.get_weight_scale(data.event)
        return RowOutcomes(
            categories=np.zeros(len(data), np.int32),
            observed=self.columns[:, EVENTS],
            exposure=self.columns[:, EXPOSURE],
            observation_weights=data.design.get_person_weights() / scale,
            unit_codes=self.unit_codes if has_dependent_rows else None,
            unit_frequencies=self.unit_frequencies * self.training_fractions,
            is_multinomial=False,
        )


def compute_content_order(
    data: Histories, predictors: list[Predictor], frailty_codes: IndexArray | None
) -> IndexArray:
    """Sort the rows by a hash of their content: the input order has no effect on the result."""
    keys: list[AnyArray] = [] if frailty_codes is None else [frailty_codes]
    keys += [data.start_indices, data.stop_indices, data.event]
    keys += [predictor.codes for predictor in predictors]
    keys += [_rank_role_values(data, role) for role in ("id", "cluster") if role in data.roles]
    hashes = np.zeros(len(data), np.uint64)
    for key in keys:
        hashes = (hashes + key.astype(np.uint64)) * _HASH_MULTIPLIER
    return np.lexsort((data.weights, hashes)) if data.design.is_weighted else np.argsort(hashes)


def _rank_role_values(data: Histories, role: str) -> IndexArray:
    """Return dense codes of the ids or clusters, in the order of their names, not of the rows."""
    return pd.factorize(normalize_ids(data.table[data.roles[role]]), sort=True)[0]


def compute_exposure(
    data: Histories, baseline: BaselineMethod, relative_risks: FloatArray | float = 1.0
) -> FloatArray:
    """Return the increase of the cumulative baseline hazard over each row's (start, stop]."""
    risk_sets = RiskSets.from_histories(data)
    weights = data.scaled_weights * relative_risks
    event_weights = risk_sets.sum_at_events(data.scaled_weights[risk_sets.event_rows])
    if baseline == "nelson_aalen":
        return risk_sets.sum_while_at_risk(event_weights / risk_sets.sum_at_risk(weights))
    if baseline == "constant":
        durations = data.stop - data.start
        return np.asarray(durations * event_weights.sum() / (weights * durations).sum())

    # The rate is constant between event times, and the last interval extends to the last time.
    times = data.unique_times
    time_steps = np.diff(times)
    weight_changes = np.bincount(data.start_indices, weights, len(times))
    weight_changes -= np.bincount(data.stop_indices, weights, len(times))
    interval_indices = risk_sets.times[:-1].searchsorted(times[1:])
    person_time = np.bincount(interval_indices, np.cumsum(weight_changes)[:-1] * time_steps)
    rates = (event_weights / person_time)[interval_indices]
    cumulative_hazard = np.append(0, np.cumsum(rates * time_steps))
    return np.asarray(cumulative_hazard[data.stop_indices] - cumulative_hazard[data.start_indices])
