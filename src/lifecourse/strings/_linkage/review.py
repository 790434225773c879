"""Review the result of a join: row counts by distance, and the rows for clerical review."""

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse.strings._linkage.matching import MATCH_STATUSES
from lifecourse.strings._linkage.output_table import KEY_COLUMNS_ATTRIBUTE, SOURCES

_DIAGNOSTIC_COLUMNS = ["source", "match", "distance", "candidates", "left_row", "right_row"]
_REVIEW_STATUSES = ["ambiguous", "taken", "close"]  # in order of priority
_MAX_BIN_COUNT = 20


def summary(merged: pd.DataFrame) -> pd.DataFrame:
    """Count the rows of a join by `match` and `distance`.

    If there are over 20 distinct distances, as with a normalized measure, they are rounded up into
    at most 20 bins of equal width.

    Parameters
    ----------
    merged
        The result of `merge`.

    Returns
    -------
    DataFrame
        Row counts, indexed by `match` and `distance`, with a column for each `source`: both, left
        and right.
    """
    _validate_merged(merged, ["source", "match", "distance"])
    distances = merged["distance"].astype(float).round(10)
    if distances.nunique() > _MAX_BIN_COUNT:
        min_bin_width = distances.max() / _MAX_BIN_COUNT
        bin_widths = 10 ** np.floor(np.log10(min_bin_width)) * np.array([1, 2, 5, 10])
        bin_width = bin_widths[bin_widths >= min_bin_width][0]
        distances = (np.ceil((distances / bin_width).round(8)) * bin_width).round(10)
    groups = [merged["match"].astype(pd.CategoricalDtype(MATCH_STATUSES)), distances]
    indicators = pd.DataFrame({source: merged["source"] == source for source in SOURCES})
    return indicators.groupby(groups, observed=True, dropna=False).sum()


def doubtful(merged: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a join that need review.

    Parameters
    ----------
    merged
        The result of `merge`.

    Returns
    -------
    DataFrame
        The rows whose `match` is ambiguous, taken or close, in that order and by descending
        `distance`, with the key and diagnostic columns. Rows with equal keys are listed once, with
        their number in `rows`; `left_row` and `right_row` are then those of the first.
    """
    # Without the attribute, its name is required as a column, so that validation fails.
    keys = list(getattr(merged, "attrs", {}).get(KEY_COLUMNS_ATTRIBUTE, [KEY_COLUMNS_ATTRIBUTE]))
    _validate_merged(merged, keys + _DIAGNOSTIC_COLUMNS)
    table = merged.loc[merged["match"].isin(_REVIEW_STATUSES), keys + _DIAGNOSTIC_COLUMNS]
    groups = table.groupby([*keys, "source"], observed=True, dropna=False, sort=False)
    _, first_rows, row_counts = np.unique(groups.ngroup(), return_index=True, return_counts=True)
    table = table.iloc[first_rows]
    table.insert(table.shape[1], "rows_" if "rows" in keys else "rows", row_counts)
    key_ranks = [pd.factorize(table[key].astype("str"), sort=True)[0] for key in reversed(keys)]
    priorities = pd.Index(_REVIEW_STATUSES).get_indexer(table["match"])
    order = np.lexsort([*key_ranks, table["source"] == "right", -table["distance"], priorities])
    return table.iloc[order].reset_index(drop=True)


def _validate_merged(merged: object, required_columns: list[str]) -> None:
    if not isinstance(merged, pd.DataFrame) or not set(required_columns) <= set(merged.columns):
        raise InputError("merged must be the table that strings.merge returned, with its columns.")
