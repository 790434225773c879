"""The order in which each pair of events occurs."""

from collections.abc import Iterable
from dataclasses import replace
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.labels import to_list
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._sample.people import PerPerson
from lifecourse.describe._by_group import concat_group_tables, get_group_rows
from lifecourse.events._constraints import TimeConstraints
from lifecourse.events._mining.counters import PatternCounter
from lifecourse.events._mining.trie import ItemArray
from lifecourse.events._sequences import Events, validate_events
from lifecourse.events._timeline import Timeline, check_event_memory

_MAX_EVENT_TYPE_COUNT = 500
_MAX_GROUP_COUNT = 200
_BYTES_PER_TABLE_ROW = 160
_COLUMNS = ["before", "same_time", "after", "both"]


@public
def order(
    events: Events,
    among: Iterable[Any] | None = None,
    *,
    by: PerPerson = None,
    first_only: bool = False,
    threads: int | None = None,
) -> pd.DataFrame:
    """Compute the weighted proportion of people who have each pair of events in each order.

    Parameters
    ----------
    events
        The event sequences.
    among
        The events to compare. By default, all events.
    by
        A covariate's name, a Series by id or a typology, for one table for each group.
    first_only
        Whether to compare only the first occurrence of each event. Otherwise, a person whose events
        repeat can count in more than one order.
    threads
        The maximum number of threads. By default, all available cores.

    Returns
    -------
    DataFrame
        One row for each pair. The `first` event is `before`, at the `same_time` as, or `after` the
        `second`; `both` is the proportion who have the two events in any order.

    Examples
    --------
    >>> import lifecourse as lc
    >>> order(lc.events.from_strings(["(child)-2-(wed)", "(child,wed)", "(wed)", "(child,wed)"]))
                  before  same_time  after  both
    first second
    child wed       0.25        0.5    0.0  0.75
    """
    validate_events(events)
    codes = _select_codes(events, among)
    group_name, rows_by_label = get_group_rows(events.people, by, _MAX_GROUP_COUNT)
    row_count = comb(len(codes), 2) * len(rows_by_label)
    check_memory(
        _BYTES_PER_TABLE_ROW * row_count,
        job=f"A table of {row_count:,} pairs of events",
        hint=t"List fewer events in {Argument('among')}, or use fewer groups.",
    )
    check_event_memory(len(events.timeline.codes), 64, "Ordering")

    first_codes, second_codes = (codes[indices] for indices in np.triu_indices(len(codes), 1))
    items = _encode_orders(first_codes, second_codes)
    first_timeline = _keep_first_occurrences(events.timeline, len(events.names))
    first_occurrences = replace(events, timeline=first_timeline)
    names = np.array(events.names, object)
    index = pd.MultiIndex.from_arrays(
        [names[first_codes], names[second_codes]], names=["first", "second"]
    )

    def compute_proportions(source: Events, rows: IndexArray) -> FloatArray:
        counter = PatternCounter(source, items, TimeConstraints(), "people")
        support_weights = counter.compute_totals(events.weights, rows)[0]
        total_weight = counter.distinct.sum_weights(events.weights, rows).sum()
        return support_weights.reshape(3, -1) / total_weight

    def build_table(rows: IndexArray) -> pd.DataFrame:
        first_proportions = compute_proportions(first_occurrences, rows)
        proportions = first_proportions if first_only else compute_proportions(events, rows)
        values = np.vstack([proportions, first_proportions.sum(axis=0)])
        return pd.DataFrame(values.T.clip(max=1), index, _COLUMNS)

    tables = {label: build_table(rows) for label, rows in rows_by_label.items()}
    return concat_group_tables(group_name, tables)


def _select_codes(events: Events, among: Iterable[Any] | None) -> IndexArray:
    if among is None:
        codes = list(range(len(events.names)))
    else:
        codes = list(dict.fromkeys(events.get_code(name, "among") for name in to_list(among)))
    if len(codes) < 2:
        raise InputError(
            "An order needs two or more different events.",
            hint=t"List them in {Argument('among')}.",
        )
    if len(codes) > _MAX_EVENT_TYPE_COUNT:
        raise LimitError(
            f"There are {len(codes):,} event types; the limit is {_MAX_EVENT_TYPE_COUNT}.",
            hint=t"List a subset in {Argument('among')}.",
        )
    return np.array(codes)


def _encode_orders(first_codes: IndexArray, second_codes: IndexArray) -> ItemArray:
    """Return the pattern "before" of each pair, then each "same time", then each "after"."""
    before = 2 * np.column_stack([first_codes, second_codes])
    same_time = np.sort(before, axis=1) + np.array([0, 1])
    return np.vstack([before, same_time, before[:, ::-1]]).astype(np.int32)


def _keep_first_occurrences(timeline: Timeline, event_type_count: int) -> Timeline:
    person_indices = timeline.get_person_indices()
    is_first = ~pd.Index(person_indices * event_type_count + timeline.codes).duplicated()
    return Timeline.from_events(
        person_indices[is_first],
        timeline.times[is_first],
        timeline.codes[is_first],
        timeline.person_count,
    )
