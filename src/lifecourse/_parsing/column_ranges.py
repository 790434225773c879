"""Select the time columns of a wide table by a range "first:last", a wildcard pattern or a list."""

import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby, pairwise

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.messages import Argument
from lifecourse._parsing.frames import find_column, match_columns
from lifecourse._parsing.time_labels import get_label_stem, is_month_stem, parse_label_numbers

type ColumnSelection = str | Iterable[Hashable]


def select_time_columns(names: Sequence[Hashable], columns: ColumnSelection) -> list[Hashable]:
    """Return the members of `names` that `columns` selects, in time order."""
    if isinstance(columns, str):
        if "*" not in columns or ":" in columns:
            return _select_range(names, columns)
        pattern = re.compile(".*".join(map(re.escape, columns.split("*"))), re.IGNORECASE)
        columns = [name for name in names if pattern.fullmatch(str(name))] or [columns]
    if not isinstance(columns, Iterable):
        raise InputError(t"{Argument('columns', columns)} must be 'first:last' or a list of names.")
    name_set = set(names)
    selected = [
        column if column in name_set else find_column(names, column, "columns")
        for column in columns
    ]
    if not selected or len(set(selected)) < len(selected):
        raise InputError(
            t"{Argument('columns')}[{format_values(selected)}] must list one or more columns, "
            t"each once."
        )
    numbers = parse_label_numbers(selected)
    if numbers is None or _is_decreasing(numbers):
        return selected
    return _sort_by_number(selected, numbers)


def find_range_bounds(names: Sequence[Hashable], text: str, parameter: str) -> tuple[int, int]:
    """Return the indices of the two names in "first:last", either of which may contain a colon."""
    splits = [(text[:index], text[index + 1 :]) for index, char in enumerate(text) if char == ":"]
    if not splits or match_columns(names, text):
        splits = [(text, text)]
    valid_splits = (split for split in splits if all(match_columns(names, end) for end in split))
    bounds = next(valid_splits, splits[0])
    first, last = (names.index(find_column(names, bound, parameter)) for bound in bounds)
    return first, last


def guess_column_range(names: Sequence[Hashable]) -> str | None:
    """Return the longest run of numbered columns that share a stem, as "first:last"."""
    runs = [list(run) for stem, run in groupby(names, get_label_stem) if "#" in stem]
    longest_run = max(runs, key=len, default=[])
    if len(longest_run) < 2:
        return None
    ordered = select_time_columns(names, longest_run)
    return f"{ordered[0]}:{ordered[-1]}"


def _select_range(names: Sequence[Hashable], text: str) -> list[Hashable]:
    argument = Argument("columns", text)
    first_index, last_index = find_range_bounds(names, text, "columns")
    first_name, last_name = names[first_index], names[last_index]
    enclosed = list(names[first_index : last_index + 1])
    stem = get_label_stem(first_name)
    # mar15 and sep15 elsewhere in a table are as likely to be other variables as months.
    candidates = enclosed if is_month_stem(stem) else names
    series = [name for name in candidates if get_label_stem(name) == stem]
    series_set = set(series)
    numbers = parse_label_numbers(series) if {first_name, last_name} <= series_set else None
    if numbers is None or len(set(numbers)) < len(numbers):
        if not enclosed:
            raise InputError(
                t"{argument} runs backwards: {format_value(last_name)} comes before "
                t"{format_value(first_name)} in the table.",
                hint="Swap them, or pass a list.",
            )
        return enclosed
    if unrelated := [name for name in enclosed if name not in series_set]:
        # In st1, pay1, st2 such columns are not states, but in Mai.93, Okt.93, Mai.94 they are.
        pattern = re.sub(r"\d+", "*", str(first_name))
        raise InputError(
            t"{argument} includes {format_values(unrelated)}, which are not named like its two "
            t"ends.",
            hint=f"Pass a list, or a pattern such as {pattern!r}.",
        )
    if series_set <= set(enclosed) and not _is_decreasing(numbers):
        return _sort_by_number(series, numbers)
    first_number = numbers[series.index(first_name)]
    last_number = numbers[series.index(last_name)]
    if first_number > last_number and not enclosed:
        raise InputError(t"{argument} runs backwards in time.", hint="Swap the two names.")
    low, high = sorted((first_number, last_number))
    ranked = zip(_sort_by_number(series, numbers), sorted(numbers), strict=True)
    selected = [name for name, number in ranked if low <= number <= high]
    return selected if first_number <= last_number else selected[::-1]


def _is_decreasing(numbers: list[int]) -> bool:
    return all(previous > current for previous, current in pairwise(numbers))


def _sort_by_number(names: Sequence[Hashable], numbers: list[int]) -> list[Hashable]:
    return [names[index] for index in np.argsort(numbers, kind="stable")]
