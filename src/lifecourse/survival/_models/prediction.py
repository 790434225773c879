"""Survival curves that a fitted model predicts for covariate profiles."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.formatting import format_count, format_value, format_values, suggest_choice
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import invert_symmetric
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._parsing.frames import find_column, to_dataframe
from lifecourse._parsing.label_matching import LabelMatcher
from lifecourse._sample.groups import COMBINATION_SEPARATOR
from lifecourse.survival._curves import ConfidenceBand, Curve, Curves, parse_finite_numbers
from lifecourse.survival._models.likelihood import HazardFit, HazardLikelihood
from lifecourse.survival._models.model_data import estimate_bytes

MAX_PROFILES = 10_000
_BYTES_PER_CURVE_ROW = 80.0


@dataclass(frozen=True, eq=False)
class _CovariatePath:
    """A profile in which each row of `values` applies after its time in `change_times`."""

    values: pd.DataFrame
    change_times: FloatArray
    stratum: int


def predict_curves(
    fit: HazardFit,
    profiles: Any,
    *,
    since: Hashable,
    after: float | None,
    until: float | None,
    band: ConfidenceBand,
) -> Curves:
    """Implement `HazardModel.predict`."""
    likelihood = fit.likelihood
    data = likelihood.data
    begin = data.start.min() if after is None else parse_finite_numbers([after], "after")[0]
    end = data.stop.max() if until is None else parse_finite_numbers([until], "until")[0]
    if begin >= end:
        raise InputError(
            f"The curves would run from {begin:g} to {end:g}.",
            hint=t"Change {Argument('after')} or {Argument('until')}.",
        )
    paths = dict(_iterate_paths(likelihood, _to_profile_table(profiles), since, begin))
    _check_prediction_memory(likelihood, [path.stratum for path in paths.values()], begin, end)
    with np.errstate(over="ignore", invalid="ignore"):  # an extreme profile has no band
        curves = {
            label: _predict_curve(fit, path, begin, end, band) for label, path in paths.items()
        }
    by = None if None in curves else "profile"
    return Curves(f"Predicted by the {likelihood.title}", by, curves)


def _check_prediction_memory(
    likelihood: HazardLikelihood, strata: list[int], begin: float, end: float
) -> None:
    """Check the memory of all the curves, and of the workspace for the longest."""
    time_counts = {
        stratum: len(likelihood.build_time_grid(begin, end, stratum, np.zeros(0)))
        for stratum in set(strata)
    }
    max_time_count = max(time_counts.values(), default=0)
    peak_row_count = likelihood.count_prediction_rows(max_time_count)
    workspace_bytes = estimate_bytes(
        min(peak_row_count, max(len(likelihood.data), max_time_count)),
        peak_row_count,
        len(likelihood.parameter_names),
    )
    curve_bytes = _BYTES_PER_CURVE_ROW * sum(time_counts[stratum] for stratum in strata)
    check_memory(
        workspace_bytes + curve_bytes,
        job=f"The prediction of {format_count(len(strata), 'curve')} from "
        f"{format_count(likelihood.column_count, 'column')}",
        hint="Pass fewer profiles."
        if curve_bytes > workspace_bytes
        else "Merge categories or use fewer terms.",
    )


def _to_profile_table(profiles: Any) -> pd.DataFrame:
    if isinstance(profiles, pd.Series):
        profiles = profiles.to_dict()
    if profiles is None or (isinstance(profiles, Mapping) and not profiles):
        return pd.DataFrame(index=range(1))
    if isinstance(profiles, Mapping):
        has_lists = any(map(pd.api.types.is_list_like, profiles.values()))
        profiles = dict(profiles) if has_lists else [dict(profiles)]
    table = to_dataframe(profiles)
    if len(table) > MAX_PROFILES:
        raise LimitError(f"profiles has {len(table):,} rows; the limit is {MAX_PROFILES:,}.")
    return table


def _iterate_paths(
    likelihood: HazardLikelihood, table: pd.DataFrame, since: Hashable, begin: float
) -> Iterator[tuple[Hashable, _CovariatePath]]:
    """Yield the label and the covariate path of each profile in `table`."""
    groups = likelihood.model_data.groups
    template = likelihood.model_data.specification.template
    variables = [name for name in template if name not in likelihood.time_columns]
    strata_columns = _get_strata_columns(likelihood)
    required_columns = list(dict.fromkeys([*variables, *strata_columns]))
    if missing_columns := [name for name in required_columns if name not in table.columns]:
        raise InputError(
            f"profiles has no {format_values(missing_columns)}.",
            hint=f"Provide a value for each of {format_values(required_columns, max_count=20)}, "
            f"as in predict({{{missing_columns[0]!r}: ...}}).",
        )
    columns = {name: _convert_variable(table[name], template[name]) for name in variables}
    values = pd.DataFrame(columns, range(len(table)))
    strata = np.zeros(len(table), np.intp)
    if likelihood.is_stratified:
        texts = table[strata_columns].map(format_label).agg(COMBINATION_SEPARATOR.join, axis=1)
        strata = _encode_labels(texts.rename(groups.name), groups.labels)
    if since is None:
        for row, label in enumerate(_build_profile_labels(table, required_columns)):
            yield label, _CovariatePath(values.iloc[[row]], np.array([begin]), strata[row])
        return

    since_column = table[find_column(table.columns.tolist(), since, "since")]
    change_times = parse_finite_numbers(since_column, "since")
    is_unlabelled = isinstance(table.index, pd.RangeIndex)
    codes, labels = pd.factorize(np.zeros(len(table)) if is_unlabelled else table.index)
    for code, label in enumerate([None] if is_unlabelled else labels.tolist()):
        rows = np.flatnonzero(codes == code)
        rows = rows[np.argsort(change_times[rows])]
        times = change_times[rows]
        if times[0] > begin or not np.diff(times).all() or np.ptp(strata[rows]):
            raise InputError(
                t"A profile's rows have {Argument('since', since)} at {format_values(times)}. They "
                t"need different times, the first at {begin:g} or before, and one stratum.",
                hint="Give the rows of each curve a separate label in the index.",
            )
        yield label, _CovariatePath(values.iloc[rows], times, strata[rows[0]])


def _get_strata_columns(likelihood: HazardLikelihood) -> list[Hashable]:
    if not likelihood.is_stratified:
        return []
    name = likelihood.model_data.groups.name
    if name in likelihood.data.table.columns:
        return [name]
    return list(str(name).split(COMBINATION_SEPARATOR))


def _build_profile_labels(table: pd.DataFrame, variables: list[Hashable]) -> list[Hashable]:
    """Return the index labels, or for a default index the values in which the profiles differ."""
    labels = table.index.tolist()
    if isinstance(table.index, pd.RangeIndex):
        if len(table) == 1:
            return [None]
        varying_names = [name for name in variables if table[name].nunique() > 1]
        labels = [
            ", ".join(f"{name}: {format_label(table[name].iloc[row])}" for name in varying_names)
            for row in range(len(table))
        ]
    return labels if len(set(labels)) == len(labels) else list(range(1, len(table) + 1))


def _convert_variable(values: pd.Series, template: pd.Series) -> Any:
    """Return a profile's `values` as numbers, or as the categories of `template`."""
    if template.dtype == "category":
        codes = _encode_labels(values, template.cat.categories.tolist())
        return pd.Categorical.from_codes(codes, dtype=template.dtype)
    return parse_finite_numbers(values.tolist(), f"In profiles, {values.name}")


def _encode_labels(values: pd.Series, labels: Sequence[Any]) -> IndexArray:
    """Return the index in `labels` of each of `values`. Boolean labels also match 0 and 1."""
    matchers = [LabelMatcher(labels)]
    if all(isinstance(label, bool) for label in labels):
        matchers.append(LabelMatcher(map(int, labels)))

    def get_index(value: Any) -> int:
        for matcher in matchers:
            if (index := matcher.find_index(value)) is not None:
                return index
        raise InputError(
            f"In profiles, {format_value(values.name)} is {format_value(value)}, which is not a "
            "category in the model.",
            hint=suggest_choice(value, labels),
        )

    return np.array([get_index(value) for value in values.tolist()], np.intp)


def _predict_curve(
    fit: HazardFit, path: _CovariatePath, begin: float, end: float, band: ConfidenceBand
) -> Curve:
    """Return the curve of one profile, with standard errors by the delta method."""
    likelihood = fit.likelihood
    end = min(end, likelihood.get_max_time(path.stratum))
    times = likelihood.build_time_grid(begin, end, path.stratum, path.change_times)
    x = _build_path_columns(likelihood, path, times)
    edges = np.append(begin, times)
    increments = likelihood.predict_increments(fit.parameters, x, edges, path.stratum)
    cumulative_hazard = np.cumsum(increments.hazards)
    gradients = np.cumsum(increments.gradients, axis=0)
    contributions = gradients @ fit.covariance * gradients
    contributions += 2 * gradients @ invert_symmetric(fit.information) * increments.score_covariance
    variances = contributions.sum(axis=1) + increments.baseline_variance
    errors = np.sqrt(np.maximum(variances, 0))
    columns = band.build_columns(np.exp(-cumulative_hazard), errors, cumulative_hazard, errors)
    table = pd.DataFrame(columns, pd.Index(times, name="time"))
    return Curve(table, float(begin), float(max(begin, end)), smooth=likelihood.is_smooth)


def _build_path_columns(
    likelihood: HazardLikelihood, path: _CovariatePath, times: FloatArray
) -> FloatArray:
    """Return the standardised columns of `path` just before each of `times`."""
    from formulaic.errors import DataMismatchWarning

    if not likelihood.column_count or not len(times):
        return np.zeros((len(times), likelihood.column_count))
    template = likelihood.model_data.specification.template
    values = path.values
    rows = np.searchsorted(path.change_times, times) - 1
    if time_columns := [name for name in likelihood.time_columns if name in template]:
        values = values.iloc[rows].reset_index(drop=True)
        rows = np.arange(len(times))
        for name in time_columns:
            values[name] = times
    with warnings.catch_warnings():  # formulaic only warns of an unknown category in C()
        warnings.simplefilter("error", DataMismatchWarning)
        try:
            x = likelihood.model_data.build_columns(values[template.columns])
        except (DataMismatchWarning, ValueError) as error:
            raise InputError(f"profiles holds a value that the model cannot use: {error}") from None
    if not (is_finite := np.isfinite(x).all(axis=0)).all():
        name = likelihood.parameter_names[is_finite.argmin()]
        raise InputError(
            f"{format_value(name)} is not finite for one of the profiles.", hint="Correct it."
        )
    return np.asarray(x[rows])
