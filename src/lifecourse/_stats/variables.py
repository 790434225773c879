"""Convert a covariate to a model variable, which is either numeric or categorical."""

import pandas as pd

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.labels import factorize_sorted
from lifecourse._parsing.date_text import is_date_text

MAX_MODEL_COLUMNS = 500
_MAX_TEXT_CODES = 10  # text with this many values or fewer is always categorical
_TEMPORAL_TYPES = ("datetime64", "datetime", "date", "period", "time", "timedelta64", "timedelta")


def to_model_variable(column: pd.Series) -> pd.Series:
    """Return `column` as floats, or as categories in declared or else natural order."""
    if column.dtype.kind in "iuf":
        return column.astype(float)
    codes, levels = factorize_sorted(column)
    name = format_value(column.name)
    if len(levels) > MAX_MODEL_COLUMNS:
        raise LimitError(
            f"{name} has {len(levels):,} categories; the limit is {MAX_MODEL_COLUMNS}.",
            hint="Merge some, or convert it to numbers.",
        )
    if len(levels) < 2:
        raise InputError(f"{name} is {format_values(levels)} in every row.", hint="Leave it out.")
    return pd.Series(pd.Categorical.from_codes(codes, levels), column.index)


def validate_not_numeric_text(column: pd.Series) -> None:
    """Raise `InputError` for numbers stored as text, which would each become a category.

    Few distinct values, and codes with a leading zero, are valid categories.
    """
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return
    texts = pd.Series(column.dropna().unique()).astype(str)
    if len(texts) <= _MAX_TEXT_CODES or texts.str.match(r"0\d").any():
        return
    is_numeric = pd.to_numeric(texts.str.replace(",", ""), errors="coerce").notna()
    if (~is_numeric).sum() < 0.2 * len(texts):
        exceptions = "" if is_numeric.all() else f", and also {format_values(texts[~is_numeric])}"
        raise InputError(
            f"{format_value(column.name)} holds numbers as text, such as "
            f"{format_values(texts[is_numeric], max_count=2)}{exceptions}.",
            hint="Convert it to numbers, or with .astype('category') if each value is a category.",
        )


def validate_not_temporal(column: pd.Series) -> None:
    """Raise `InputError` for dates and durations, since the unit of their effect is unknown.

    Text with few distinct values is a valid category.
    """
    if column.dtype.kind in "iufb" or isinstance(column.dtype, pd.CategoricalDtype):
        return
    values = pd.Series(column.unique())
    inferred_type = pd.api.types.infer_dtype(values)
    has_date_text = (
        inferred_type == "string"
        and len(values) > _MAX_TEXT_CODES
        and values.dropna().map(is_date_text).mean() > 0.8
    )
    if inferred_type not in _TEMPORAL_TYPES and not has_date_text:
        return
    if inferred_type.startswith("timedelta"):
        noun, example = "durations", "column.dt.days"
    else:
        noun, example = "dates", "an age or the year, pd.to_datetime(column).dt.year"
    raise InputError(
        f"{format_value(column.name)} holds {noun}, such as "
        f"{format_values(values[:1].astype(str))}.",
        hint=f"Give the model a number, such as {example}; or use .astype('category') if each "
        "value is a category.",
    )
