"""The option groups that several commands have in common."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

_PEOPLE = Group("People and states", sort_key=1)
_WIDE = Group("One row for each person", sort_key=2)
_LONG = Group("One row for each person and time", sort_key=3)
_SPELLS = Group("One row for each spell", sort_key=4)
_FILE = Group("The file", sort_key=5)
_DISTANCES = Group("Distances", sort_key=6)
_LARGE = Group("Large data", sort_key=7)
_ALLOW_NEGATIVE = Parameter(allow_leading_hyphen=True)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """How to read sequences from a file.

    Parameters
    ----------
    id
        The column of ids. By default it is the one named id, or else the row's number.
    weights
        The column of sampling weights.
    frequency_weights
        The weights are frequencies of identical people.
    missing
        Codes for missing, such as -9,-8. Blank, NA and . always are, unless listed in --states.
    states
        All the states in their order, such as school,work. Any other is then an error.
    columns
        The columns of states: FIRST:LAST, a pattern such as 'status*', or a list with commas.
    strings
        Instead, one column that holds each sequence as text, such as A-A-B or (A,2)-(B,1).
    time
        The column of times.
    state
        The column of states, also for spells.
    start
        The column with each spell's first day, month or number.
    end
        The column with its last.
    unit
        The period of one position.
    overlap
        For spells that overlap: latest, combine, or states by priority, such as work,school.
    end_included
        Whether the time in --end belongs to the spell.
    within_period
        Which state a period takes when it holds several.
    since
        The start of observation: a time, or a column.
    until
        The end of observation, to which spells with no end run: a time, or a column.
    origin
        A column, such as the date of birth, at which each person's time axis starts.
    date_format
        Such as %d/%m/%Y; cmc for century-month codes; excel or stata for day numbers; or age.
    sheet
        The sheet of a workbook, or the table of an .rda file.
    header_row
        The row that has the column names, counted from 1, if it is not recognised.
    encoding
        The encoding of a text file, if it is not recognised.
    separator
        The separator, if it is not recognised.
    decimal
        The decimal mark, if it is not recognised.
    """

    id: Annotated[str | None, Parameter(group=_PEOPLE)] = None
    weights: Annotated[str | None, Parameter(group=_PEOPLE)] = None
    frequency_weights: Annotated[bool, Parameter(group=_PEOPLE, show_default=False)] = False
    missing: Annotated[list[str] | None, _ALLOW_NEGATIVE, Parameter(group=_PEOPLE)] = None
    states: Annotated[list[str] | None, _ALLOW_NEGATIVE, Parameter(group=_PEOPLE)] = None
    columns: Annotated[str | None, Parameter(group=_WIDE)] = None
    strings: Annotated[str | None, Parameter(group=_WIDE)] = None
    time: Annotated[str | None, Parameter(group=_LONG)] = None
    state: Annotated[str | None, Parameter(group=_LONG)] = None
    start: Annotated[str | None, Parameter(group=_SPELLS)] = None
    end: Annotated[str | None, Parameter(group=_SPELLS)] = None
    unit: Annotated[
        Literal["day", "week", "month", "quarter", "year"] | None, Parameter(group=_SPELLS)
    ] = None
    overlap: Annotated[str | None, Parameter(group=_SPELLS)] = None
    end_included: Annotated[bool, Parameter(group=_SPELLS, negative="--no-end-included")] = True
    within_period: Annotated[Literal["longest", "first", "last"], Parameter(group=_SPELLS)] = (
        "longest"
    )
    since: Annotated[str | None, Parameter(group=_SPELLS)] = None
    until: Annotated[str | None, Parameter(group=_SPELLS)] = None
    origin: Annotated[str | None, Parameter(group=_SPELLS)] = None
    date_format: Annotated[str | None, Parameter(group=_FILE)] = None
    sheet: Annotated[str | None, Parameter(group=_FILE)] = None
    header_row: Annotated[int | None, Parameter(group=_FILE)] = None
    encoding: Annotated[str | None, Parameter(group=_FILE)] = None
    separator: Annotated[str | None, Parameter(group=_FILE)] = None
    decimal: Annotated[Literal[".", ","] | None, Parameter(group=_FILE)] = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class DistanceOptions:
    """How to measure distances.

    Parameters
    ----------
    measure
        om, om-spell, om-spell-length, om-transitions, om-local, hollister, twed, hamming,
        dynamic-hamming, lcs, lcp, reverse-lcp, nms, nmsmst, svr-spell, chi-square or euclidean.
    costs
        rates (the default), rates-without-stays, constant, linear, values, joint-rates,
        percentages, relative-residuals, pearson-residuals, chi-square, future, inverse-frequency,
        log-inverse-frequency, trained, or a file with a matrix labelled by state.
    indel
        The cost of an insertion or deletion: by default 1 with rates, or else half the maximum
        substitution cost.
    normalize
        auto, max-length, geometric-mean, max-distance, yujian-bo, longer or longest.
    """

    measure: Annotated[str, Parameter(group=_DISTANCES)] = "om"
    costs: Annotated[str | None, Parameter(group=_DISTANCES)] = None
    indel: Annotated[float | None, Parameter(group=_DISTANCES)] = None
    normalize: Annotated[str | None, Parameter(group=_DISTANCES)] = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ResourceOptions:
    """The limits on resources.

    Parameters
    ----------
    memory
        The memory limit, such as 8GB. By default, most of the available memory.
    threads
        The maximum number of threads. By default, one for each core.
    scheduler
        The address of a dask scheduler, whose workers then compute the distances.
    """

    memory: Annotated[str | None, Parameter(group=_LARGE)] = None
    threads: Annotated[int | None, Parameter(group=_LARGE)] = None
    scheduler: Annotated[str | None, Parameter(group=_LARGE)] = None

    @contextmanager
    def apply_limits(self) -> Iterator[Any]:
        """Apply the limits in a `with` block, and yield a client of the scheduler or None."""
        from lifecourse._core.runtime.memory import memory_budget
        from lifecourse._core.runtime.parallel import thread_limit
        from lifecourse.pairwise.execution.dask import connect_to_scheduler

        with (
            memory_budget(self.memory),
            thread_limit(self.threads),
            connect_to_scheduler(self.scheduler) as client,
        ):
            yield client


DEFAULT_INPUT = InputOptions()
DEFAULT_DISTANCE = DistanceOptions()
DEFAULT_RESOURCES = ResourceOptions()


def get_provided_options(group: Any) -> dict[str, Any]:
    """Return the options of an option `group` that differ from their defaults, by name."""
    return {
        field.name: getattr(group, field.name)
        for field in fields(group)
        if getattr(group, field.name) != field.default
    }


def split_list(values: Iterable[str] | None) -> list[str] | None:
    """Return the values of a repeated or comma-separated option. Quotes protect a comma."""
    if not values:
        return None
    return [value for row in csv.reader(values, skipinitialspace=True) for value in row]
