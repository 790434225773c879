"""Build the result of a join: the keys, the match diagnostics, and both tables' other columns."""

import json
from collections.abc import Container, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse._core.labels import format_label
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._parsing.table_metadata import LABEL_CODES_KEY, get_label_codes
from lifecourse.strings._key_parsing import NUMERAL_PATTERN, TextArray
from lifecourse.strings._linkage.matching import (
    CLOSE,
    MATCH_STATUSES,
    MatchOutcomes,
    RecordMatching,
)
from lifecourse.strings._linkage.records import JoinKey, UniqueRecords
from lifecourse.strings._nearest_search import SearchField

SOURCES = ("both", "left", "right")
KEY_COLUMNS_ATTRIBUTE = "lifecourse_keys"
_MAX_LISTED_CANDIDATES = 10
_OVERHEAD_BYTES_PER_ROW = 80  # the diagnostic columns and the row indices


@dataclass(frozen=True, eq=False)
class JoinedRows:
    """For each row of the result, its position in each table, or -1, and its match outcome."""

    left_indices: IndexArray
    right_indices: IndexArray
    statuses: IndexArray
    distances: FloatArray
    candidates: TextArray

    @classmethod
    def from_matching(
        cls, records: UniqueRecords, matching: RecordMatching, *, is_right_query: bool
    ) -> Self:
        """Return a full outer join: the left rows in order, and then the unmatched right rows."""
        query_codes, target_codes = records.left_codes, records.right_codes
        if is_right_query:
            query_codes, target_codes = target_codes, query_codes
        target_row_by_record = np.full(len(records) + 1, -1)
        target_row_by_record[target_codes] = np.where(
            target_codes >= 0, np.arange(len(target_codes)), -1
        )
        matched_rows = target_row_by_record[matching.matched_targets[query_codes]]
        match_counts = np.bincount(matched_rows + 1, minlength=len(target_codes) + 1)[1:]
        unmatched_rows = np.flatnonzero(match_counts == 0)
        query_rows = np.append(np.arange(len(query_codes)), np.full(len(unmatched_rows), -1))
        target_rows = np.append(matched_rows, unmatched_rows)
        left_rows, right_rows = query_rows, target_rows
        if is_right_query:
            left_rows, right_rows = right_rows, left_rows
        order = np.argsort(np.where(left_rows < 0, len(left_rows), left_rows), kind="stable")

        def expand_to_rows(query_values: AnyArray, target_values: AnyArray) -> AnyArray:
            unmatched_values = target_values[target_codes[unmatched_rows]]
            return np.append(query_values[query_codes], unmatched_values)[order]

        queries, targets = matching.query_outcomes, matching.target_outcomes
        return cls(
            left_rows[order],
            right_rows[order],
            statuses=expand_to_rows(queries.statuses, targets.statuses),
            distances=expand_to_rows(queries.distances, targets.distances),
            candidates=expand_to_rows(
                _format_candidates(queries, records), _format_candidates(targets, records)
            ),
        )


def _format_candidates(outcomes: MatchOutcomes, records: UniqueRecords) -> TextArray:
    """Return the keys of the candidates of each unresolved record, and None for other records."""
    pairs = outcomes.unresolved_pairs.take(np.argsort(outcomes.unresolved_pairs.queries))
    inverse_indices, unique_targets = pd.factorize(pairs.targets)
    labels = records.format_keys(unique_targets)[inverse_indices].tolist()
    queries, starts, counts = np.unique(pairs.queries, return_index=True, return_counts=True)
    candidates = np.full(len(records) + 1, None, object)
    for query, start, count in zip(queries.tolist(), starts.tolist(), counts.tolist(), strict=True):
        entries = sorted(labels[start : start + count])[:_MAX_LISTED_CANDIDATES]
        if count > _MAX_LISTED_CANDIDATES:
            entries.append(f"and {count - _MAX_LISTED_CANDIDATES:,} more")
        candidates[query] = "; ".join(entries)
    return candidates


def check_output_memory(left: pd.DataFrame, right: pd.DataFrame, row_count: int) -> None:
    """Raise `LimitError` unless `row_count` rows with the columns of both tables fit in memory."""
    row_bytes = _OVERHEAD_BYTES_PER_ROW + _estimate_row_bytes(left) + _estimate_row_bytes(right)
    check_memory(
        row_count * row_bytes,
        job=f"A joined table of {row_count:,} rows or more",
        hint="Remove unneeded columns from both tables before the join.",
    )


def _estimate_row_bytes(table: pd.DataFrame) -> float:
    """Return the mean size of a copied row. Python objects and categories are not copied."""
    byte_count = sum(
        column.cat.codes.nbytes if column.dtype == "category" else column.nbytes
        for _, column in table.items()
    )
    return byte_count / len(table)


def build_output_table(
    left: pd.DataFrame,
    right: pd.DataFrame,
    records: UniqueRecords,
    fields: Mapping[Hashable, SearchField],
    rows: JoinedRows,
) -> pd.DataFrame:
    """Return the table that `merge` documents."""
    check_output_memory(left, right, len(rows.statuses))
    source_codes = (rows.right_indices < 0) + 2 * (rows.left_indices < 0)
    diagnostics: dict[Hashable, Any] = {
        "source": pd.Categorical.from_codes(source_codes, SOURCES),
        "match": pd.Categorical.from_codes(rows.statuses, MATCH_STATUSES),
        "distance": rows.distances,
        "candidates": pd.array(rows.candidates, dtype="str"),
        "left_row": _take_nullable(left.index.to_flat_index().to_series(), rows.left_indices),
        "right_row": _take_nullable(right.index.to_flat_index().to_series(), rows.right_indices),
    }
    left_names = [key.specification.left_name for key in records.keys]
    right_names = [key.specification.right_name for key in records.keys]
    columns: dict[Hashable, Any] = {}
    for key in records.keys:
        specification = key.specification
        name = specification.left_name
        used_names = {*left_names, *columns, *diagnostics}
        output_name = _make_unique_name(name, "_left", used_names) if name in diagnostics else name
        columns[output_name] = _coalesce_key(left, right, key, rows)
        if specification.max_distance or specification.measure._has_lossy_folding:
            right_values = _take_nullable(right[specification.right_name], rows.right_indices)
            columns[_make_unique_name(f"{name}_right", "_", used_names)] = right_values
        if specification.max_distance:
            distances = _compute_key_distances(
                fields[name], records, rows, is_only_field=len(fields) == 1
            )
            columns[_make_unique_name(f"{name}_distance", "_", used_names)] = distances
    key_columns = tuple(columns)
    columns |= diagnostics
    columns |= _iterate_non_key_columns(
        left.drop(columns=left_names), right.drop(columns=right_names), rows, set(columns)
    )
    table = pd.DataFrame(columns, copy=False)
    table.attrs[KEY_COLUMNS_ATTRIBUTE] = key_columns
    if label_codes := get_label_codes(right.attrs) | get_label_codes(left.attrs):
        table.attrs[LABEL_CODES_KEY] = json.dumps(label_codes)
    return table


def _compute_key_distances(
    field: SearchField, records: UniqueRecords, rows: JoinedRows, *, is_only_field: bool
) -> FloatArray:
    """Return the distance on one key in each matched row, and NaN in the other rows."""
    distances = np.where(rows.statuses <= CLOSE, rows.distances, np.nan)
    if not is_only_field:
        is_close = rows.statuses == CLOSE
        distances[is_close] = field.compute_distances(
            records.left_codes[rows.left_indices[is_close]],
            records.right_codes[rows.right_indices[is_close]],
        )
    return distances


def _iterate_non_key_columns(
    left: pd.DataFrame, right: pd.DataFrame, rows: JoinedRows, reserved_names: set[Hashable]
) -> Iterator[tuple[Hashable, Any]]:
    """Yield names and values. A name that is reserved or in both tables gains _left or _right."""
    conflicting_names = reserved_names | (set(left.columns) & set(right.columns))
    used_names = reserved_names | {*left.columns, *right.columns}
    sides = ((left, rows.left_indices, "_left"), (right, rows.right_indices, "_right"))
    for table, indices, suffix in sides:
        for name, column in table.items():
            output_name = name
            if name in conflicting_names:
                output_name = _make_unique_name(name, suffix, used_names)
                used_names.add(output_name)
            yield output_name, _take_nullable(column, indices)


def _make_unique_name(name: Hashable, suffix: str, used_names: Container[Hashable]) -> Hashable:
    while name in used_names:
        name = f"{name}{suffix}"
    return name


def _take_nullable(column: pd.Series, indices: IndexArray) -> Any:
    """Return the values at `indices`, missing at -1, without converting integer ids to floats."""
    if column.dtype.kind in "iub" and (indices < 0).any():
        column = column.convert_dtypes()
    values = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
    return pd.api.extensions.take(values, indices, allow_fill=True)


def _coalesce_key(left: pd.DataFrame, right: pd.DataFrame, key: JoinKey, rows: JoinedRows) -> Any:
    """Return the left key values, and then those of the right-only rows, in a common dtype."""
    right_only_rows = rows.right_indices[rows.left_indices < 0]
    left_values = left[key.specification.left_name]
    right_values = right[key.specification.right_name].iloc[right_only_rows]
    if len(right_values) and left_values.dtype != right_values.dtype:
        codes = key.codes[len(left) + right_only_rows]
        right_texts = pd.Series(np.append(key.texts, [None])[codes], dtype="str")
        left_values, right_values = _unify_dtypes(left_values, right_values, right_texts)
    chunks = [left_values.iloc[rows.left_indices[rows.left_indices >= 0]]]
    if len(right_values):
        chunks.append(right_values)
    return pd.concat(chunks).array


def _unify_dtypes(
    left: pd.Series, right: pd.Series, right_texts: pd.Series
) -> tuple[pd.Series, pd.Series]:
    """Convert `right` to the type of `left` if that is lossless, and otherwise both to text."""
    if left.dtype.kind in "iuf" and _is_losslessly_numeric(right_texts, raw_values=right):
        return left.convert_dtypes(), pd.to_numeric(right_texts, dtype_backend="numpy_nullable")
    if left.dtype.kind == "M":
        dates = pd.to_datetime(right_texts, format="%Y-%m-%d", errors="coerce")
        if dates.count() == right_texts.count():
            return left, dates.dt.tz_localize(left.dt.tz)
    return _to_text(left), _to_text(right)


def _is_losslessly_numeric(texts: pd.Series, *, raw_values: pd.Series) -> bool:
    """Return whether `texts` are numerals and no raw value has a leading zero, as 01067 does."""
    is_padded = pd.Series(pd.unique(raw_values)).astype("str").str.match(r"\s*0\d")
    return all(map(NUMERAL_PATTERN.fullmatch, texts.dropna().unique())) and not is_padded.any()


def _to_text(column: pd.Series) -> pd.Series:
    if column.dtype == "str" or column.dtype.kind == "M":
        return column.astype("str")
    return column.astype(object).map(format_label, na_action="ignore").astype("str")
