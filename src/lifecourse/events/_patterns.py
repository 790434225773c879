"""`Patterns`, the result of mining or searching."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lifecourse._core.document import Document
from lifecourse._core.formatting import format_count, format_people
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice, validate_type
from lifecourse.events._mining.counters import AnyCounter, PatternCounter, PersonValue
from lifecourse.events._notation import format_patterns
from lifecourse.events._result_table import (
    build_display_table,
    format_options,
    select_table_rows,
    to_count_column,
    to_exact_integers,
)
from lifecourse.events._sequences import Events


@dataclass(frozen=True, eq=False, repr=False)
class Patterns(Result):
    """Patterns or episodes, and how often they occur.

    Select rows with `patterns[:10]`, `patterns[patterns.table["length"] > 1]` or
    `patterns[["(A)-(B)"]]`.

    Attributes
    ----------
    table
        The `pattern`, its `count`, its `support` (the weighted proportion of people who have it)
        and its `length` in events. In counts, sampling weights are scaled to a mean of 1.
    settings
        The options with which the patterns were found, as text.
    """

    table: pd.DataFrame
    settings: str
    _counter: AnyCounter

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, key: Any) -> Patterns:
        rows = select_table_rows(self.table, key)
        return replace(self, table=self.table.iloc[rows], _counter=self._counter.take(rows))

    __iter__ = None

    @property
    def events(self) -> Events:
        """The data in which the patterns were counted."""
        return self._counter.events

    def to_document(self) -> Document:
        """Return the settings and the first patterns, for display."""
        people = format_people(int(self.events._sample_size))
        title = f"{format_count(len(self), 'pattern')} in {people}{self.settings}"
        return Document(title, [build_display_table(self.table)])

    @public
    def by_person(
        self, value: PersonValue = "presence", *, threads: int | None = None
    ) -> pd.DataFrame:
        """Tabulate the patterns of each person. In R: `seqeapplysub`.

        Parameters
        ----------
        value
            "presence" is whether the person has the pattern. "count" uses the patterns' counting
            method, or counts all occurrences if that is "people". "age" is the time at which the
            earliest occurrence starts, and is missing if there is none.
        threads
            The maximum number of threads. By default, all available cores.

        Returns
        -------
        DataFrame
            One row for each id and one column for each pattern. To add it to the covariates, use
            `events.covariates.join(...)`.
        """
        validate_choice("value", value, ("presence", "count", "age"))
        bytes_per_cell = 2.0 if value == "presence" else 24.0
        check_memory(
            bytes_per_cell * len(self) * len(self.events),
            job=f"A table of {len(self.events):,} people by {len(self):,} patterns",
            hint="Select fewer patterns, as in patterns[:100].",
        )
        counter = self._counter
        counts_people = counter.counting == "people"
        if value == "count" and counts_people and isinstance(counter, PatternCounter):
            counter = replace(counter, counting="occurrences")
        cells = counter.tabulate_by_person(value)
        if value == "count":
            cells = to_exact_integers(cells)
        return pd.DataFrame(cells, self.events.ids, pd.Index(self.table["pattern"]), copy=False)


def build_patterns(
    counter: PatternCounter, totals: FloatArray, options: Mapping[str, Any]
) -> Patterns:
    """Return the result for the patterns of `counter`, given their `compute_totals`."""
    texts = format_patterns(counter.items, counter.events.names)
    table = build_pattern_table(counter.events, texts, totals, (counter.items >= 0).sum(axis=1))
    counting = None if counter.counting == "people" else counter.counting
    settings = format_options({**options, "counting": counting, **counter.constraints.to_dict()})
    return Patterns(table, settings, counter)


def build_pattern_table(
    events: Events, texts: list[str], totals: FloatArray, lengths: ArrayLike
) -> pd.DataFrame:
    """Return the columns that the tables of patterns and of episodes have in common."""
    support_weights, counts = totals
    columns = {
        "pattern": pd.array(texts, dtype="str"),
        "count": to_count_column(counts, events.people.design),
        "support": np.minimum(support_weights / events._sample_size, 1),
        "length": np.asarray(lengths, np.int64),
    }
    return pd.DataFrame(columns)


def validate_patterns(value: object, parameter: str = "patterns") -> None:
    """Raise `InputError` unless `value`, the argument of `parameter`, is `Patterns`."""
    validate_type(parameter, value, Patterns, "lc.events.frequent, search or episodes")
