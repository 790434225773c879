"""A fitted survival tree: its curves, relative risks and predictions."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_values
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import TIE_TOLERANCE
from lifecourse._core.public_api import public
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._parsing.durations import parse_durations
from lifecourse._parsing.frames import Table, find_column
from lifecourse._sample.from_table import normalize_ids
from lifecourse.survival._curves import Curve, Curves, parse_finite_numbers
from lifecourse.survival._data.histories import format_row_numbers
from lifecourse.survival._nonparametric import estimate_curve, kaplan_meier
from lifecourse.trees._base import Tree, get_predictor_table
from lifecourse.trees._builder import get_leaf_numbers
from lifecourse.trees._sums import sum_in_row_order
from lifecourse.trees._survival.exposure import EVENTS, EXPOSURE, ExposureSample
from lifecourse.trees._survival.frailty import GammaFrailtyFit, fit_frailty_with_baseline


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalTree(Tree):
    """A tree whose leaves differ in their hazard. A split's gain is a chi-square statistic.

    Attributes
    ----------
    criterion
        The statistic that selected the splits.
    validation
        For each size of subtree: the `min_gain` that gives it, its cross-validated `gain` over the
        root, and the `std_error` of its difference from the best. None without cross-validation.
    """

    kind: ClassVar[str] = "survival"
    criterion: str
    validation: pd.DataFrame | None
    _sample: ExposureSample
    _group_names: pd.Index | None

    @property
    def left_out(self) -> int:
        """The number of excluded rows; `notes` gives the reasons."""
        return self._sample.data.left_out

    @property
    def labels(self) -> pd.Series:
        """The number of each person's leaf, by id, if no person changes leaf."""
        data = self._sample.data
        order = np.argsort(data.source_rows)
        leaf_numbers = get_leaf_numbers(self.nodes)[order]
        row_labels = pd.Series(leaf_numbers, data.table.index[order], name="leaf")
        if "id" not in data.roles:
            return row_labels
        ids = pd.Index(normalize_ids(data.table[data.roles["id"]]))[order]
        is_first_row = ~ids.duplicated()
        person_labels = row_labels[is_first_row].set_axis(ids[is_first_row])
        changes_leaf = person_labels.reindex(ids).to_numpy() != leaf_numbers
        if changes_leaf.any():
            raise InputError(
                f"Id {format_values(ids[changes_leaf].unique())} is in several leaves, so there is "
                "no single leaf for each person.",
                hint="Use tree.predict(table), which gives the leaf of each row.",
            )
        return person_labels

    @cached_property
    def curves(self) -> Curves:
        """The Kaplan-Meier curve of each leaf."""
        curves = kaplan_meier(self._sample.data, by=pd.Series(get_leaf_numbers(self.nodes)).array)
        return replace(curves, by="leaf", parts={leaf: curves[leaf] for leaf in self.leaves})

    def curve(self, number: int) -> Curve:
        """Return the Kaplan-Meier curve of any node.

        Parameters
        ----------
        number
            The node's number.

        Returns
        -------
        Curve
            The estimate from the node's rows.
        """
        self._validate_node(number)
        if number not in self._curve_cache:
            node_data = self._sample.data.take(self.nodes[number].rows)
            self._curve_cache[number] = estimate_curve(node_data)
        return self._curve_cache[number]

    @property
    def frailty_variance(self) -> float | None:
        """The variance of the groups' frailties, whose mean is 1."""
        fit, _ = self._fit_and_exposure
        return None if fit is None else round(fit.variance, 5)

    @property
    def frailties(self) -> pd.Series | None:
        """Each group's hazard relative to other groups in the same leaves."""
        fit, _ = self._fit_and_exposure
        return None if fit is None else pd.Series(fit.frailties, self._group_names, name="frailty")

    @property
    def deviance(self) -> float:
        """2 Σ ln(D / θE) over events: the person's events and exposure, and the leaf's risk."""
        data = self._sample.data
        events = self._sample.columns[:, EVENTS]
        _, exposure = self._fit_and_exposure
        risks = self._compute_leaf_risks().loc[get_leaf_numbers(self.nodes)[data.event]].to_numpy()
        event_persons = data.person_codes[data.event]
        person_events = sum_in_row_order(data.person_codes, events)[event_persons]
        person_exposure = sum_in_row_order(data.person_codes, exposure)[event_persons]
        return float(2 * events[data.event] @ np.log(person_events / (person_exposure * risks)))

    def describe(self, number: int) -> dict[str, Any]:
        """Return the statistics of a node.

        Parameters
        ----------
        number
            The node's number.

        Returns
        -------
        dict
            The numbers of `people` and `events`, the weighted `share`, the `relative_risk`, and the
            `median` time to the event.
        """
        curve = self.curve(number)
        assert curve.sample is not None
        rows = self.nodes[number].rows
        weights = self._sample.weights * self._sample.person_fractions
        return {
            "people": curve.sample.person_count,
            "share": weights[rows].sum() / weights.sum(),
            "events": curve.sample.event_count,
            "relative_risk": self._compute_risk(rows),
            "median": curve.quantile(0.5),
        }

    def predict_risk(self, table: Table) -> pd.Series:
        """Predict hazards relative to the baseline. In R: `predict` for rpart.

        Parameters
        ----------
        table
            As in `predict`.

        Returns
        -------
        Series
            The relative risk of each row's leaf.
        """
        return self.predict(table).map(self._compute_leaf_risks()).rename("relative_risk")

    @public
    def predict_survival(
        self,
        table: Table,
        times: float | Iterable[float],
        *,
        id: Hashable = None,
        start: Hashable = None,
    ) -> pd.DataFrame:
        """Predict survival probabilities from the Kaplan-Meier curves of the leaves.

        Parameters
        ----------
        table
            As in `predict`. By default each row is a person whose predictors are constant.
        times
            The times at which to predict.
        id, start
            Columns of `table`, for time-varying predictors. A row applies from its `start` until
            the next row of its `id`, and survival is conditional on the first `start`.

        Returns
        -------
        DataFrame
            Each person's (rows) probability of no event by each time (columns). It is NaN after
            the end of a leaf's curve.
        """
        times = parse_finite_numbers(times)
        leaves = self.predict(table)
        if start is not None:
            return self._predict_time_varying(get_predictor_table(table), leaves, times, id, start)
        if id is not None:
            raise InputError(
                t"{Argument('id')} joins a person's rows in time, so it needs {Argument('start')} "
                t"as well."
            )
        survival = [self.curve(leaf).at(times)["survival"].to_numpy() for leaf in self.leaves]
        survival_by_leaf = pd.DataFrame(survival, self.leaves, pd.Index(times, name="time"))
        return survival_by_leaf.loc[leaves].set_axis(leaves.index)

    def _predict_time_varying(
        self,
        frame: pd.DataFrame,
        leaves: pd.Series,
        times: FloatArray,
        id: Hashable,
        start: Hashable,
    ) -> pd.DataFrame:
        """Multiply, for each person, the conditional survival over each row's interval."""
        person_indices, ids, starts = _parse_episodes(frame, id, start)
        order = np.lexsort((starts, person_indices))
        person_indices = person_indices[order]
        starts = starts[order]
        leaf_numbers = leaves.to_numpy()[order]
        is_last_row = np.diff(person_indices, append=-1) != 0
        stops = np.where(is_last_row, np.inf, np.roll(starts, -1))
        if (is_duplicate := stops == starts).any():
            raise InputError(
                t"Id {format_values(ids[person_indices[is_duplicate]].unique())} has two rows with "
                t"the same {Argument('start', start)}.",
                hint="Give each spell a separate id.",
            )
        probabilities = np.ones((len(starts), len(times)))
        for leaf in self.leaves:
            is_in_leaf = leaf_numbers == leaf
            probabilities[is_in_leaf] = _compute_conditional_survival(
                self.curve(leaf),
                starts[is_in_leaf, None],
                np.minimum(stops[is_in_leaf, None], times),
            )
        offsets = np.flatnonzero(np.roll(is_last_row, 1))
        # A factor of 0 determines the product, even if another factor is NaN.
        is_zero = np.minimum.reduceat(np.nan_to_num(probabilities, nan=1), offsets) == 0
        survival = np.where(is_zero, 0, np.multiply.reduceat(probabilities, offsets))
        return pd.DataFrame(survival, ids, pd.Index(times, name="time"))

    def _format_fit(self) -> str:
        text = f"by {self.criterion.replace('_', ' ')}; {self._sample.data.describe()}"
        if self.frailty_variance is not None:
            text += f"; frailty variance {self.frailty_variance:.3g}"
        return text

    @cached_property
    def _curve_cache(self) -> dict[int, Curve]:
        return {}

    @cached_property
    def _fit_and_exposure(self) -> tuple[GammaFrailtyFit | None, FloatArray]:
        """The frailty fit, if any, and each row's weighted exposure times its frailty."""
        sample = self._sample
        if sample.frailty_codes is None:
            return None, sample.columns[:, EXPOSURE]
        leaf_indices = np.unique(get_leaf_numbers(self.nodes), return_inverse=True)[1]
        return fit_frailty_with_baseline(sample, sample.frailty_codes, leaf_indices)

    def _compute_risk(self, rows: IndexArray) -> float:
        _, exposure = self._fit_and_exposure
        return float(self._sample.columns[rows, EVENTS].sum() / exposure[rows].sum())

    def _compute_leaf_risks(self) -> pd.Series:
        return pd.Series({leaf: self._compute_risk(self.nodes[leaf].rows) for leaf in self.leaves})


def _parse_episodes(
    frame: pd.DataFrame, id: Hashable, start: Hashable
) -> tuple[IndexArray, pd.Index, FloatArray]:
    """Return each row's person, the people's ids, and each row's start time."""
    column_names = frame.columns.tolist()
    positions = np.arange(len(frame))

    def format_rows(row_mask: BoolArray) -> str:
        return format_row_numbers(row_mask, positions, None)

    if id is None:
        person_indices, ids = positions, frame.index
    else:
        id_column = frame[find_column(column_names, id, "id")]
        person_indices, ids = pd.factorize(normalize_ids(id_column))
        ids = ids.rename(id_column.name)
    starts = parse_durations(frame[find_column(column_names, start, "start")], "start", format_rows)
    if (is_missing := np.isnan(starts) | (person_indices < 0)).any():
        raise InputError(f"The id or start is blank in {format_rows(is_missing)}.")
    return person_indices, ids, starts


def _compute_conditional_survival(
    curve: Curve, starts: FloatArray, stops: FloatArray
) -> FloatArray:
    """Return Π (1 − d / n) over (start, stop], which is defined even after the curve is 0."""
    times = curve.table.index.to_numpy()
    hazards = np.diff(curve.table["cumulative_hazard"], prepend=0)
    is_certain = hazards > 1 - 1e-9
    log_survival = np.append(0, np.cumsum(np.log1p(-np.where(is_certain, 0, hazards))))
    zero_counts = np.append(0, np.cumsum(is_certain))
    stops = np.maximum(stops, starts)
    start_indices, stop_indices = (
        times.searchsorted(bounds + TIE_TOLERANCE * np.abs(bounds), "right")
        for bounds in (starts, stops)
    )
    survival = np.exp(log_survival[stop_indices] - log_survival[start_indices])
    survival = np.where((stops > curve.end) & (stops > starts), np.nan, survival)
    return np.where(zero_counts[stop_indices] > zero_counts[start_indices], 0, survival)
