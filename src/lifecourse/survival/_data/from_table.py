"""Validate a table of durations or episodes, and convert it to `Histories`."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.messages import Argument, MessageLike
from lifecourse._core.public_api import public
from lifecourse._parsing.durations import parse_durations, parse_event_flags
from lifecourse._parsing.frames import Table, find_column, to_dataframe
from lifecourse._parsing.table_metadata import get_reader_notes
from lifecourse._sample.design import SampleDesign
from lifecourse._sample.from_table import find_id_column, normalize_ids
from lifecourse._sample.people import People
from lifecourse.survival._data.alignment import PerRow, is_column_name
from lifecourse.survival._data.histories import Histories, format_row_numbers, make_unique_name

_REQUIRED_ROLES = {"stop": "each row's duration", "event": "1 if it ends in the event"}


@public
def read_histories(
    table: Table | Histories,
    *,
    start: PerRow = None,
    stop: PerRow = None,
    event: PerRow = None,
    id: PerRow = None,
    weights: PerRow = None,
    frequency_weights: bool = False,
    cluster: PerRow = None,
) -> Histories:
    """Validate a table of durations or episodes once, for use in any survival function.

    Rows with a blank time, event or cluster, with length 0 or with weight 0 are excluded, and the
    notes name them. Times within a relative difference of 1e-10 are tied. In R: `Surv`; in Stata:
    `stset`.

    Parameters
    ----------
    table
        One row for each duration, or several where covariates change. With `Histories`, pass
        only the arguments that are to change.
    start, stop
        A row is at risk after `start` (by default 0), up to and including `stop`.
    event
        Whether the row ends in the event: 1 or 0, yes or no, True or False.
    id
        The person of each row; by default a column named "id", and otherwise each row is a
        person. A person may have several spells.
    weights, frequency_weights
        Sampling weights, or with `frequency_weights=True` counts of identical rows.
    cluster
        Groups, such as households, within which people are not independent.

    Returns
    -------
    Histories
        The valid rows, with notes on those that were excluded.
    """
    return to_histories(table, start, stop, event, id, weights, frequency_weights, cluster)


def to_histories(
    table: Table | Histories,
    start: PerRow,
    stop: PerRow,
    event: PerRow,
    id: PerRow,
    weights: PerRow,
    frequency_weights: bool,
    cluster: PerRow,
) -> Histories:
    """Implement `read_histories`, for the functions that have its parameters."""
    arguments = {"start": start, "stop": stop, "event": event, "id": id}
    arguments |= {"weights": weights, "cluster": cluster}
    arguments = {role: values for role, values in arguments.items() if values is not None}
    if not isinstance(table, Histories):
        return _parse_columns(_wrap_table(table), arguments, frequency_weights)
    if not arguments and not frequency_weights:
        return table
    if weights is None:
        frequency_weights |= table.design.has_frequency_weights
    return _parse_columns(table, {**table.roles, **arguments}, frequency_weights)


def _wrap_table(table: Table) -> Histories:
    """Return `Histories` with placeholder times, which can align values and name rows."""
    if isinstance(getattr(table, "people", None), People):
        raise InputError(
            f"table is {type(table).__name__}.",
            hint="Convert it to durations first, with lc.survival.time_to_state, spell_durations "
            "or time_to_event.",
        )
    frame = to_dataframe(table)
    index = frame.index
    if not index.is_unique or isinstance(index, pd.MultiIndex) or index.hasnans:
        has_new_names = all(name is not None and name not in frame.columns for name in index.names)
        frame = frame.reset_index(drop=not has_new_names)
    rows = np.arange(len(frame))
    zeros = np.zeros(len(frame), np.intp)
    return Histories(
        table=frame,
        roles={},
        unique_times=np.zeros(1),
        start_indices=zeros,
        stop_indices=zeros,
        event=np.zeros(len(frame), bool),
        design=SampleDesign(np.ones(len(frame)), person_codes=rows),
        notes=get_reader_notes(frame.attrs),
        left_out=0,
        source_index=index,
        source_rows=rows,
    )


def _parse_columns(
    data: Histories, arguments: dict[str, PerRow], frequency_weights: bool
) -> Histories:
    for role, description in _REQUIRED_ROLES.items():
        if role not in arguments:
            raise InputError(
                t"{Argument(role)} is needed: name the column that holds {description}.",
                hint=f"The table has {format_values(data.table.columns, max_count=12)}.",
            )
    data = _resolve_roles(data, arguments)
    columns = {role: data.table[name] for role, name in data.roles.items()}
    stop = parse_durations(columns["stop"], "stop", data.format_rows)
    start = np.zeros(len(data))
    if "start" in columns:
        start = parse_durations(columns["start"], "start", data.format_rows)
    flags = parse_event_flags(columns["event"], data.format_rows)
    is_missing = np.isnan(start + stop + flags)
    if is_missing.any():
        start, stop = np.where(is_missing, 0, start), np.where(is_missing, 0, stop)
    data = replace(data._with_intervals(start, stop), event=(flags == 1) & ~is_missing)
    data = data.exclude_rows(is_missing, "with a blank time or event")
    _validate_lengths(data)
    data = _parse_design(data, frequency_weights)
    _validate_not_person_periods(data)
    data = data.exclude_rows(data.stop_indices == data.start_indices, "censored at no length")
    return data.exclude_rows(data.weights == 0, "with weight 0")


def _resolve_roles(data: Histories, arguments: dict[str, PerRow]) -> Histories:
    """Find each role's column, and add one where values were passed in place of a name."""
    table = data.table.copy(deep=False)
    roles: dict[str, Hashable] = {}
    if (id_column := find_id_column(table.columns)) is not None:
        arguments.setdefault("id", id_column)
    for role in sorted(arguments, key=lambda role: role != "id"):  # other roles may join by id
        values = arguments[role]
        if isinstance(values, str) and values == table.index.name and values not in table.columns:
            table[values] = table.index
        is_constant = isinstance(values, int | float) and role in ("start", "event")
        if is_constant and all(isinstance(name, str) for name in table.columns):
            values = np.full(len(table), values)
        name = values
        if not is_column_name(values):
            column = replace(data, table=table, roles=roles).align_to_rows(values, role)
            name = column.name
            if name not in table.columns or not column.equals(table[name]):
                name = make_unique_name(role, table.columns)
            table[name] = column
        roles[role] = find_column(table.columns.tolist(), name, role)
    for first, second in combinations(("start", "stop", "event"), 2):
        if roles.get(first) == roles[second]:
            raise InputError(
                f"{first} and {second} both name {format_value(roles[second])}.", hint="Change one."
            )
    return replace(data, table=table, roles=roles)


def _validate_lengths(data: Histories) -> None:
    stop_argument = Argument("stop", data.roles["stop"])
    if (is_reversed := data.stop_indices < data.start_indices).any():
        problem: MessageLike = "is negative"
        if "start" in data.roles:
            problem = t"is before {Argument('start', data.roles['start'])}"
        raise InputError(
            t"{stop_argument} {problem} in {data.format_rows(is_reversed)}.",
            hint="Correct the times, or make them blank if they are missing-value codes.",
        )
    if (is_instantaneous := (data.stop_indices == data.start_indices) & data.event).any():
        raise InputError(
            f"An event occurs after no time at risk in {data.format_rows(is_instantaneous)}: rows "
            "are at risk on (start, stop].",
            hint=t"If times count completed periods, add 1 to every {stop_argument}, so that the "
            t"period of the event counts; otherwise exclude those rows.",
        )


def _validate_not_person_periods(data: Histories) -> None:
    """Raise for person-period rows without `start`, which would each be at risk from time 0."""
    person_codes = data.person_codes
    person_count = person_codes.max() + 1
    if "start" in data.roles or len(data) < max(10, 1.5 * person_count):
        return
    row_counts = np.bincount(person_codes)
    last_times = np.full(person_count, -np.inf)
    np.maximum.at(last_times, person_codes, data.stop)
    # Consecutive periods lie 0, 1, 2, ... before a person's last, and only the last has the event.
    lags = last_times[person_codes] - data.stop
    lag_sums = np.bincount(person_codes, lags * (1 + data.event))
    is_consecutive = lag_sums == row_counts * (row_counts - 1) / 2
    if is_consecutive[row_counts > 1].mean() > 0.8:
        raise InputError(
            t"The table seems to have a row for each person and period, but without "
            t"{Argument('start')} each row is at risk from 0.",
            hint=t"Pass {Argument('start')}table[{data.roles['stop']!r}] - 1; or "
            t"{Argument('start', 0)}, if the rows are separate spells.",
        )


def _parse_design(data: Histories, frequency_weights: bool) -> Histories:
    """Return `data` with the design of its id, weight and cluster columns."""
    table = data.table
    roles = data.roles
    person_codes = np.arange(len(data))
    if "id" in roles:
        person_codes = pd.factorize(normalize_ids(table[roles["id"]]))[0]
        if (person_codes < 0).any():
            rows = format_row_numbers(person_codes < 0, data.source_rows, None)
            raise InputError(
                t"{Argument('id', roles['id'])} is blank in {rows}.", hint="Give every row an id."
            )
    weights = None
    if "weights" in roles:  # an error names the index labels as ids
        labels = table[roles["id"]] if "id" in roles else data.source_rows + 1
        weights = table[roles["weights"]].set_axis(labels)
    design = SampleDesign(data.weights, person_codes=person_codes)
    design = design.with_weights(weights, frequencies=frequency_weights)
    if "cluster" not in roles:
        return replace(data, design=design)
    cluster_codes = pd.factorize(normalize_ids(table[roles["cluster"]]))[0]
    if cluster_codes.max() < 1:
        raise InputError(
            t"{Argument('cluster', roles['cluster'])} has fewer than two values.", hint="Omit it."
        )
    data = replace(data, design=design.with_clusters(cluster_codes))
    return data.exclude_rows(cluster_codes < 0, "with a blank cluster")
