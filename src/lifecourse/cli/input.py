"""Read a file as sequences, according to the input options."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import lifecourse as lc
from lifecourse._core.column_errors import ColumnNotFoundError, append_sheet_hints
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_values
from lifecourse._core.messages import Argument, join_messages
from lifecourse._parsing.column_ranges import guess_column_range, select_time_columns
from lifecourse._parsing.frames import find_column
from lifecourse._sample.from_table import find_id_column
from lifecourse.cli.options import InputOptions, get_provided_options, split_list
from lifecourse.cli.output import MessagePrinter
from lifecourse.data.sequences import Sequences
from lifecourse.io.read_options import TextColumns
from lifecourse.report._script import Call, Script

READ_OPTION_NAMES = ("sheet", "header_row", "encoding", "separator", "decimal")

_MAX_LISTED_COLUMNS = 12
_MAX_INSPECTED_VALUES = 1000


@dataclass(frozen=True)
class _ShapeOptions:
    """The names of the options that apply to one shape of table."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


_DATE_OPTIONS = ("unit", "date_format")
_SPELL_OPTIONS = ("overlap", "end_included", "within_period", "since", "until", "origin")
_OPTIONS_BY_SHAPE = {
    "wide": _ShapeOptions(("columns",)),
    "strings": _ShapeOptions(("strings",)),
    "long": _ShapeOptions(("time", "state"), _DATE_OPTIONS),
    "spells": _ShapeOptions(("start", "end", "state"), (*_DATE_OPTIONS, *_SPELL_OPTIONS)),
}


def read_sequences(
    file: Path, options: InputOptions, printer: MessagePrinter, script: Script | None = None
) -> Sequences:
    """Return the sequences in `file` and print their notes. Record them in `script` as `seqs`."""
    script = script or Script()
    table = _read_recorded_table(file, options, script)
    try:
        call = _build_constructor_call(table, options, script)
    except ColumnNotFoundError as error:
        append_sheet_hints(error, [table])
        raise
    seqs = script.assign("seqs", call)
    script.release("table")  # the sequences hold all that is needed, in far less memory
    printer.print_notes(seqs.notes)
    return seqs


def build_read_call(path: str, options: InputOptions, text: TextColumns) -> Call[pd.DataFrame]:
    """Return the call that reads the table at `path`, with the columns `text` as strings."""
    return Call(
        lc.read_table,
        path,
        sheet=options.sheet,
        header_row=options.header_row,
        encoding=options.encoding,
        separator=options.separator,
        decimal=options.decimal,
        text=text,
    )


def _read_recorded_table(file: Path, options: InputOptions, script: Script) -> pd.DataFrame:
    """Read the table, with ids and states exactly as the file has them."""
    text_columns: list[Any] = []

    def select_text_columns(names: list[Any]) -> list[Any]:
        column_by_option = {
            "id": options.id or find_id_column(names),
            "state": options.state,
            "strings": options.strings,
        }
        for option, name in column_by_option.items():
            if name:
                text_columns.append(find_column(names, name, option))
        if options.columns:
            text_columns.extend(select_time_columns(names, _parse_columns(options.columns, names)))
        return text_columns

    table = build_read_call(str(file), options, select_text_columns).run()
    # The script needs to name a column only if parsing it as numbers would change its text.
    decimal_columns = [name for name in text_columns if _has_decimal_text(table[name])]
    return script.record("table", build_read_call(file.name, options, decimal_columns or ()), table)


def _has_decimal_text(column: pd.Series) -> bool:
    """Return whether `column` has a value such as "1.10"."""
    texts = (str(value).lstrip("-") for value in column.dropna().unique()[:_MAX_INSPECTED_VALUES])
    return any(
        text.replace(",", ".").replace(".", "", 1).isdigit() and not text.isdigit()
        for text in texts
    )


def _parse_columns(text: str, names: list[Any]) -> Any:
    """Return `--columns` as a list if it is one, and otherwise unchanged."""
    is_list = "," in text and ":" not in text and text not in names
    return split_list([text]) if is_list else text


def _detect_shape(options: InputOptions, names: list[Any]) -> str:
    """Return the shape that matches the most options. Raise if the options do not all fit it."""
    shape_option_names = {
        name for shape in _OPTIONS_BY_SHAPE.values() for name in (*shape.required, *shape.optional)
    }
    provided = [name for name in get_provided_options(options) if name in shape_option_names]
    if not provided:
        raise _make_no_shape_error(names)

    def count_matches(shape: str) -> tuple[int, int]:
        candidate = _OPTIONS_BY_SHAPE[shape]
        return len({*provided} & {*candidate.required}), len({*provided} & {*candidate.optional})

    shape = max(_OPTIONS_BY_SHAPE, key=count_matches)
    expected = _OPTIONS_BY_SHAPE[shape]
    required = join_messages(" and ", map(Argument, expected.required))
    missing = [name for name in expected.required if name not in provided]
    if missing:
        raise InputError(t"{Argument(missing[0])} is missing: {shape} data need {required}.")
    unexpected = [name for name in provided if name not in (*expected.required, *expected.optional)]
    if unexpected:
        raise InputError(
            t"{Argument(unexpected[0])} does not go with {required}.", hint="Leave it out."
        )
    return shape


def _make_no_shape_error(names: list[Any]) -> ColumnNotFoundError:
    if column_range := guess_column_range(names):
        suggestion = t"It looks like {Argument('columns', column_range)}."
    else:
        suggestion = t"{_format_columns(names)} Use {Argument('columns', 'FIRST:LAST')}."
    return ColumnNotFoundError(
        "Say where the states are.",
        hint=t"{suggestion} With a row for each time, use {Argument('time')} and "
        t"{Argument('state')}; with a row for each spell, {Argument('start')}, {Argument('end')} "
        t"and {Argument('state')}.",
    )


def _format_columns(names: list[Any]) -> str:
    return f"The columns are {format_values(names, max_count=_MAX_LISTED_COLUMNS)}."


def _build_constructor_call(
    table: pd.DataFrame, options: InputOptions, script: Script
) -> Call[Sequences]:
    names = table.columns.tolist()
    shape = _detect_shape(options, names)
    id_column = options.id or find_id_column(names)
    if id_column is None:
        if shape in ("long", "spells"):
            raise ColumnNotFoundError(
                t"{Argument('id')} is missing: {shape} data need it.", hint=_format_columns(names)
            )
        table = script.assign("table", Call(table.set_axis, range(1, len(table) + 1)))
    common: dict[str, Any] = {
        "weights": options.weights,
        "frequency_weights": options.frequency_weights,
        "states": split_list(options.states),
        "missing": split_list(options.missing),
    }
    if shape == "wide":
        columns = _parse_columns(str(options.columns), names)
        return Call(lc.from_wide, table, columns, id=id_column, **common)
    if shape == "strings":
        return Call(lc.from_strings, table, column=options.strings, id=id_column, **common)
    if shape == "long":
        return Call(
            lc.from_long,
            table,
            id=id_column,
            time=options.time,
            state=options.state,
            unit=options.unit,
            date_format=options.date_format,
            **common,
        )
    overlap: Any = options.overlap
    if overlap not in (None, "latest", "combine"):
        overlap = split_list([overlap])
    return Call(
        lc.from_spells,
        table,
        id=id_column,
        start=options.start,
        end=options.end,
        state=options.state,
        unit=options.unit,
        date_format=options.date_format,
        overlap=overlap,
        end_included=options.end_included,
        within_period=options.within_period,
        since=options.since,
        until=options.until,
        origin=options.origin,
        **common,
    )
