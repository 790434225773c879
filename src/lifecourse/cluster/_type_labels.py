"""The labels of types, for typologies and for mixture models."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values, suggest_choice
from lifecourse._core.typing import IndexArray


def build_type_labels(type_indices: IndexArray, types: pd.Index, ids: pd.Index) -> pd.Series:
    """Return each id's type: an integer, or an ordered category if the `types` are named."""
    values: Any
    if types.dtype.kind == "i":
        values = types[type_indices]
    else:
        values = pd.Categorical.from_codes(type_indices, types, ordered=True)
    return pd.Series(values, ids, name="cluster")


def rename_types(
    labels: pd.Series, table: pd.DataFrame, names: Mapping[Any, str]
) -> tuple[pd.Series, pd.DataFrame]:
    """Apply `names` to the `labels` of people and to the index of the `table` of types."""
    types = table.index
    unknown_types = [label for label in names if label not in set(types)]
    if unknown_types:
        raise InputError(
            f"names has {format_value(unknown_types[0])}, which is no type.",
            hint=suggest_choice(unknown_types[0], types),
        )
    new_types = pd.Index([str(names.get(label, label)) for label in types], name=types.name)
    if new_types.has_duplicates:
        raise InputError(
            f"Two types would be named {format_values(new_types[new_types.duplicated()])}.",
            hint="Give each type a different name.",
        )
    type_indices = types.get_indexer(pd.Index(labels))
    return build_type_labels(type_indices, new_types, labels.index), table.set_axis(new_types)
