"""`lifecourse patterns`."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument, MessageLike
from lifecourse.cli.options import DEFAULT_INPUT, InputOptions, get_provided_options, split_list
from lifecourse.cli.output import MessagePrinter, print_result, validate_table_outputs, write_tables

if TYPE_CHECKING:
    from lifecourse.events import Events

_MINING = Parameter(group=Group("Which patterns", sort_key=0.1))
_TIMING = Parameter(group=Group("Timing and counting", sort_key=0.2))
_EVENTS = Parameter(group=Group("One row for each event, with --id and --time", sort_key=4.5))
_EVENT_OPTION_NAMES = (
    "id", "time", "unit", "origin", "until", "date_format", "weights", "frequency_weights",
    "states", "missing",
)  # fmt: skip


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class MiningOptions:
    """Which patterns to report.

    Parameters
    ----------
    min_support
        The minimum proportion of people who have a pattern. By default 0.05, which is 5%.
    min_count
        Instead, its minimum count.
    top
        Instead, how many of the most frequent to keep.
    max_length
        The maximum number of events in a pattern.
    keep
        Closed drops patterns that lie inside a longer one as frequent; maximal, inside any.
    max_patterns
        Stop on finding more than this. By default 200000.
    """

    min_support: Annotated[float | None, _MINING] = None
    min_count: Annotated[float | None, _MINING] = None
    top: Annotated[int | None, _MINING] = None
    max_length: Annotated[int | None, _MINING] = None
    keep: Annotated[Literal["all", "closed", "maximal"] | None, _MINING] = None
    max_patterns: Annotated[int | None, _MINING] = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TimingOptions:
    """When a pattern's steps may happen, and how it is counted.

    Parameters
    ----------
    min_gap
        The minimum time from one step to the next.
    max_gap
        The maximum time from one step to the next.
    window
        The maximum time from the first step to the last.
    min_age
        The earliest time of the first step. A state sequence's first position is time 0.
    max_age
        The latest time of the first step.
    max_end_age
        The latest time of the last step.
    counting
        people (the default), windows, minimal_windows, occurrences or disjoint.
    """

    min_gap: Annotated[float | None, _TIMING] = None
    max_gap: Annotated[float | None, _TIMING] = None
    window: Annotated[float | None, _TIMING] = None
    min_age: Annotated[float | None, _TIMING] = None
    max_age: Annotated[float | None, _TIMING] = None
    max_end_age: Annotated[float | None, _TIMING] = None
    counting: Annotated[str | None, _TIMING] = None


_DEFAULT_MINING = MiningOptions()
_DEFAULT_TIMING = TimingOptions()


def run_patterns(
    file: Path,
    /,
    *,
    out: Path = Path("patterns.csv"),
    by: str | None = None,
    find: list[str] | None = None,
    kind: Literal["transition", "state", "period"] | None = None,
    people: Path | None = None,
    value: Literal["presence", "count", "age"] | None = None,
    rules: Path | None = None,
    event: Annotated[str | None, _EVENTS] = None,
    end_event: Annotated[str | None, _EVENTS] = None,
    mining: MiningOptions = _DEFAULT_MINING,
    timing: TimingOptions = _DEFAULT_TIMING,
    input_options: InputOptions = DEFAULT_INPUT,
) -> None:
    """Find the frequent patterns of events, in state sequences or in a table of events.

    Parameters
    ----------
    file
        A CSV, Excel, Stata, SPSS, SAS, Parquet or R file.
    out
        The file to write: .csv, .tsv, .parquet or .dta.
    by
        A column of groups. The patterns are then ranked by how well they tell the groups apart.
    find
        Count this pattern, such as '(left)-(union,child)', instead of mining. Repeat for several.
    kind
        The events of state sequences: transition (A>B, the default), state (B) or period (endA,B).
    people
        Also write this file, with a row for each person and a column for each pattern.
    value
        What that file holds: presence as 1 or 0 (the default), the count, or the first time.
    rules
        Also write this file, with the rules that the patterns make.
    event
        The column of events. --unit, --origin and --until apply too.
    end_event
        The event that marks each person's end of observation.
    """
    from lifecourse import events
    from lifecourse.cli.input import read_sequences

    outputs = [path for path in (out, people, rules) if path]
    validate_table_outputs(outputs, [file])
    if people is None:
        cause = t"needs {Argument('people')}, the file to hold it."
        _reject_options({"value": value}, cause, hint="Add that.")
    if find:
        _reject_options(vars(mining), t"is for mining, not for {Argument('find')}.")
    printer = MessagePrinter.from_command(run_patterns)
    if event is None:
        cause = t"needs {Argument('event')}, the column of events."
        _reject_options({"end_event": end_event}, cause, hint="Add that.")
        seqs = read_sequences(file, input_options, printer)
        data = events.from_states(seqs, kind or "transition")
        printer.print_notes(data.notes[len(seqs.notes) :])
    else:
        _reject_options({"kind": kind}, t"is for state sequences, not {Argument('event')}.")
        data = _read_events(file, input_options, event, end_event)
        printer.print_notes(data.notes)

    group_column = None if by is None else _find_covariate(data, by)
    constraints = get_provided_options(timing)
    if find:
        patterns = events.search(data, find, **constraints)
    else:
        patterns = events.frequent(data, **get_provided_options(mining), **constraints)
    comparison = None if by is None else events.discriminant(patterns, group_column)
    tables = {out: patterns.table if comparison is None else comparison.to_table()}
    if people:
        value = value or "presence"
        table = patterns.by_person(value).rename_axis(index="id", columns=None)
        tables[people] = table.astype("int8") if value == "presence" else table
    if rules:
        tables[rules] = events.rules(patterns).table
    write_tables(tables)
    print_result(
        repr(patterns if comparison is None else comparison).replace("in .table", f"in {out}")
    )
    print_result(f"Wrote {', '.join(map(str, outputs))}.")


def _reject_options(
    options: dict[str, Any], cause: MessageLike, *, hint: str = "Leave it out."
) -> None:
    """Raise `InputError` if any of `options` is not None."""
    names = [name for name, value in options.items() if value is not None]
    if names:
        raise InputError(t"{Argument(names[0])} {cause}", hint=hint)


def _find_covariate(data: Events, name: str) -> Hashable:
    from lifecourse._parsing.frames import find_column

    data.people.validate_not_varying(name, "by")
    return find_column(data.covariates.columns.tolist(), name, "by")


def _read_events(file: Path, options: InputOptions, event: str, end_event: str | None) -> Events:
    """Read a table with one row for each event."""
    from lifecourse import events
    from lifecourse._parsing.frames import find_column
    from lifecourse.cli.input import READ_OPTION_NAMES, build_read_call

    unexpected_options = {
        name: value
        for name, value in get_provided_options(options).items()
        if name not in (*READ_OPTION_NAMES, *_EVENT_OPTION_NAMES)
    }
    _reject_options(unexpected_options, t"does not go with {Argument('event')}.")
    id_column = options.id or "id"

    def select_text_columns(names: list[Any]) -> list[Any]:
        return [find_column(names, id_column, "id"), find_column(names, event, "event")]

    return events.from_table(
        build_read_call(str(file), options, select_text_columns).run(),
        id=id_column,
        time=options.time or "time",
        event=event,
        unit=options.unit,
        origin=options.origin,
        until=options.until,
        end_event=end_event,
        date_format=options.date_format,
        events=split_list(options.states),
        missing=split_list(options.missing),
        weights=options.weights,
        frequency_weights=options.frequency_weights,
    )
