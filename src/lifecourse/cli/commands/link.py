"""`lifecourse link`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value, suggest_choice
from lifecourse._core.messages import Message
from lifecourse.cli.options import split_list
from lifecourse.cli.output import MessagePrinter, print_result, validate_table_outputs, write_tables

if TYPE_CHECKING:
    import pandas as pd

    from lifecourse.strings import Levenshtein

_COMPARISON = Group("Spelling", sort_key=1)
_FILES = Group("The files", sort_key=2)
_FLAG = Parameter(show_default=False)
_CODES = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group=_COMPARISON)
@dataclass(frozen=True, kw_only=True)
class KeyComparisonOptions:
    """How to compare the keys.

    Parameters
    ----------
    indel
        The cost of inserting or deleting a character.
    substitution
        The cost of replacing one.
    normalize
        Divide by the longer name's length, the longest name's, or the largest possible distance.
    ignore_case
        Count A and a as the same.
    ignore_accents
        Count accented and unaccented letters as the same.
    ignore_punctuation
        Compare only letters, digits and spaces.
    soundex
        Keys whose words are compared by their Soundex codes, such as surname,town.
    count
        Count bytes to repeat Stata's SQ, in which an accented letter costs double.
    digits
        Allow a limit on a key of dates or numbers, such as postcodes. It counts mistyped digits.
    """

    indel: float = 1
    substitution: float = 2
    normalize: Literal["longer", "longest", "max-distance"] | None = None
    ignore_case: Annotated[bool, _FLAG] = False
    ignore_accents: Annotated[bool, _FLAG] = False
    ignore_punctuation: Annotated[bool, _FLAG] = False
    soundex: list[str] | None = None
    count: Literal["characters", "bytes"] = "characters"
    digits: Annotated[bool, _FLAG] = False


@Parameter(name="*", group=_FILES)
@dataclass(frozen=True, kw_only=True)
class LinkInputOptions:
    """How to read the two files.

    Parameters
    ----------
    missing
        Codes for a missing key, such as -9,unknown. Blank, NA, NULL and . always are.
    not_missing
        Those of NA, NULL and the like that are real values.
    date_format
        Such as %d/%m/%Y, if a key's dates are ambiguous; or excel or stata for day numbers.
    sheet
        The sheet of a workbook. Give this and the next four once for both files, or twice for
        the left and the right, with auto for a file that needs none.
    header_row
        The row that has the column names, counted from 1, if it is not recognised.
    encoding
        The encoding of a text file, if it is not recognised.
    separator
        The separator, if it is not recognised.
    decimal
        The decimal mark, if it is not recognised.
    """

    missing: _CODES = None
    not_missing: _CODES = None
    date_format: str | None = None
    sheet: list[str] | None = None
    header_row: list[str] | None = None
    encoding: list[str] | None = None
    separator: list[str] | None = None
    decimal: list[str] | None = None


@dataclass(frozen=True)
class _LinkKeyOption:
    """A parsed value of `--on`."""

    left_name: str
    right_name: str
    max_distance: float


_DEFAULT_COMPARISON = KeyComparisonOptions()
_DEFAULT_INPUT = LinkInputOptions()


def run_link(
    left: Path,
    right: Path,
    /,
    *,
    on: list[str],
    out: Path,
    review: Path | None = None,
    kind: Literal["1:1", "m:1", "1:m"] = "1:1",
    exclusive: Annotated[bool, _FLAG] = False,
    comparison: KeyComparisonOptions = _DEFAULT_COMPARISON,
    input_options: LinkInputOptions = _DEFAULT_INPUT,
) -> None:
    """Join two files on names that may be spelt differently.

    Parameters
    ----------
    left
        A CSV, Excel, Stata, SPSS, SAS, Parquet or R file.
    right
        Another, in any of those formats.
    on
        A key and its largest distance, such as county:6, or just year for equal values. Repeat it
        for each key. If the right file has another name for it: county=kreis:6.
    out
        The file to write, with every row of both: .csv, .tsv, .parquet or .dta.
    review
        The file of doubtful matches. By default it is named like --out, with -review added.
    kind
        m:1 lets many left rows join one right row, and 1:m the reverse.
    exclusive
        In an m:1 or 1:m join, let only one spelling join each row, as Stata's SQ does.
    """
    from lifecourse import strings

    review = review or _derive_review_path(out)
    validate_table_outputs([out, review], [left, right])
    printer = MessagePrinter.from_command(run_link)
    left_options, right_options = _split_read_options(input_options)
    left_table = _read_numbered_table(left, left_options, printer)
    right_table = _read_numbered_table(right, right_options, printer)
    keys = [_parse_key(text, left_table.columns) for text in on]
    key_names = [key.left_name for key in keys]
    if len(set(key_names)) < len(keys):
        raise InputError("--on names a key twice.", hint="Name each once.")
    merged = strings.merge(
        left_table,
        right_table,
        on={key.left_name: key.max_distance for key in keys},
        right_names={key.left_name: key.right_name for key in keys},
        kind=kind,
        measure=_build_measures(comparison, key_names),
        exclusive=exclusive,
        missing=split_list(input_options.missing),
        not_missing=split_list(input_options.not_missing),
        date_format=input_options.date_format,
    )
    doubtful_matches = strings.doubtful(merged)
    write_tables({out: merged, review: doubtful_matches})
    counts = strings.summary(merged).reset_index()
    print_result(counts.to_string(index=False, na_rep="", float_format="{:g}".format))
    print_result(
        f"Wrote {format_count(len(merged), 'row')} to {out}, and {len(doubtful_matches):,} to "
        f"review to {review}."
    )


def _derive_review_path(out: Path) -> Path:
    """Return `out` with "-review" before its suffix."""
    return out.parent / re.sub(r"(?i)\.\w+(\.gz)?$", r"-review\g<0>", out.name, count=1)


def _split_read_options(options: LinkInputOptions) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the arguments of `read_table` for the left file and for the right file."""
    from lifecourse.cli.input import READ_OPTION_NAMES

    left_options = {}
    right_options = {}
    for name in READ_OPTION_NAMES:
        texts = getattr(options, name) or ["auto"]
        if len(texts) > 2:
            raise InputError(
                f"--{name.replace('_', '-')} is given {len(texts)} times, for two files.",
                hint="Give it once or twice.",
            )
        left_options[name] = _parse_read_option(name, texts[0])
        right_options[name] = _parse_read_option(name, texts[-1])
    return left_options, right_options


def _parse_read_option(name: str, text: str) -> str | int | None:
    if text == "auto":
        return None
    return int(text) if name == "header_row" and text.isdecimal() else text


def _read_numbered_table(
    path: Path, read_options: dict[str, Any], printer: MessagePrinter
) -> pd.DataFrame:
    """Return the table at `path`, with its rows numbered from 1, and print its notes."""
    from lifecourse.io.reader import read_table

    table = read_table(path, **read_options)
    from lifecourse._parsing.table_metadata import get_reader_notes

    notes = get_reader_notes(table.attrs)
    printer.print_notes(Message(t"{path.name}: {note}") for note in notes)
    return table.set_axis(range(1, len(table) + 1))


def _parse_key(text: str, columns: pd.Index) -> _LinkKeyOption:
    """Parse a text such as "county=kreis:6". An exact column name is never split."""
    names = text
    max_distance = 0.0
    if ":" in text and text not in columns:
        names, _, number = text.rpartition(":")
        if not re.fullmatch(r"\d*[.,]?\d+", number.strip()):
            raise InputError(
                f"In --on {format_value(text)}, the limit {format_value(number)} must be a number, "
                "0 or more.",
                hint="Write each key as in --on county:6 --on year.",
            )
        max_distance = float(number.replace(",", "."))
    if names in columns:
        return _LinkKeyOption(names, names, max_distance)
    left_name, _, right_name = names.partition("=")
    return _LinkKeyOption(left_name, right_name or left_name, max_distance)


def _build_measures(options: KeyComparisonOptions, key_names: list[str]) -> dict[str, Levenshtein]:
    """Return the measure of each key. They differ only in the use of Soundex."""
    from lifecourse.strings import Levenshtein

    soundex_names = split_list(options.soundex) or []
    unknown_names = [name for name in soundex_names if name not in key_names]
    if unknown_names:
        raise InputError(
            f"--soundex {format_value(unknown_names[0])} is not a key in --on.",
            hint=suggest_choice(unknown_names[0], key_names),
        )
    normalize = options.normalize and options.normalize.replace("-", "_")
    settings: dict[str, Any] = vars(options) | {"normalize": normalize}
    del settings["soundex"]
    return {name: Levenshtein(**settings, soundex=name in soundex_names) for name in key_names}
