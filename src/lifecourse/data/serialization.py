"""Convert measures, sequences and tables to JSON values and back. Decoding executes no code.

JSON scalars and lists encode as themselves, and other values as `{"kind": tag, "parts": fields}`.
Tags and field names are part of the saved formats and of a distance store's digest. They are
therefore string literals, here or in a `RecordSchema`, and never derived from Python names.
"""

import dataclasses
import datetime
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._sample.people import People
from lifecourse.data.alphabet import MISSING, Alphabet
from lifecourse.data.channels import Channels
from lifecourse.data.sequences import Sequences

type TaggedFields = tuple[str, dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class RecordSchema:
    """The saved form of a dataclass.

    Attributes
    ----------
    tag
        The name under which the class is saved. It must never change.
    cls
        The class. Its subclasses need schemas of their own.
    attributes
        Maps each saved field name to the attribute that holds it. The keys and their order must
        never change. To rename an attribute, change its value here.
    """

    tag: str
    cls: type
    attributes: Mapping[str, str]

    def __post_init__(self) -> None:
        field_names = sorted(field.name for field in dataclasses.fields(self.cls))
        if sorted(self.attributes.values()) != field_names:
            raise TypeError(
                f"The RecordSchema {self.tag!r} declares the attributes "
                f"{sorted(self.attributes.values())}, but {self.cls.__name__} has {field_names}."
            )

    def get_fields(self, record: object) -> dict[str, Any]:
        """Return the values of `record` by saved field name."""
        return {name: getattr(record, attribute) for name, attribute in self.attributes.items()}

    def build_record(self, **fields: Any) -> Any:
        """Construct the class from values by saved field name."""
        return self.cls(**{self.attributes[name]: value for name, value in fields.items()})


class JsonCodec:
    """Encodes and decodes the built-in types and the dataclasses in `schemas`.

    With `allow_user_classes`, a dataclass defined outside this library, such as a user's measure,
    is encoded by its Python names. That serves for a digest, but cannot be decoded.
    """

    def __init__(
        self, schemas: Iterable[RecordSchema] = (), *, allow_user_classes: bool = False
    ) -> None:
        self._schemas = {schema.cls: schema for schema in schemas}
        self._decoders = _BUILT_IN_DECODERS | {
            schema.tag: schema.build_record for schema in self._schemas.values()
        }
        self._allow_user_classes = allow_user_classes

    def encode(self, value: Any) -> Any:
        """Return `value` in a form that `json.dumps` accepts."""
        if isinstance(value, np.number | np.bool_):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [self.encode(element) for element in value]
        tag, fields = _decompose_built_in(value) or self._decompose_record(value)
        return {"kind": tag, "parts": {name: self.encode(field) for name, field in fields.items()}}

    def decode(self, value: Any) -> Any:
        """Invert `encode`. An unknown tag or field name raises `KeyError` or `TypeError`."""
        if isinstance(value, list):
            return [self.decode(element) for element in value]
        if not isinstance(value, dict):
            return value
        decoder = self._decoders[value["kind"]]
        return decoder(**{name: self.decode(field) for name, field in value["parts"].items()})

    def _decompose_record(self, record: Any) -> TaggedFields:
        cls = type(record)
        if schema := self._schemas.get(cls):
            return schema.tag, schema.get_fields(record)
        if dataclasses.is_dataclass(cls):
            if cls.__module__.partition(".")[0] == "lifecourse":
                raise TypeError(f"{cls.__module__}.{cls.__name__} has no RecordSchema.")
            if self._allow_user_classes:
                fields = dataclasses.fields(cls)
                return cls.__name__, {field.name: getattr(record, field.name) for field in fields}
        raise InputError(f"Cannot save an object that holds a {cls.__name__}.")


def _decompose_built_in(value: Any) -> TaggedFields | None:
    """Return the tag and fields of a container or a pandas object, or None for another type."""
    match value:
        case _ if value is MISSING:
            return "missing", {}
        case tuple():
            return "tuple", {"items": list(value)}
        case pd.Period():
            return "period", {"ordinal": value.ordinal, "freq": value.freqstr}
        case datetime.date():
            return "timestamp", {"text": value.isoformat()}
        case pd.MultiIndex():
            return "multi_index", {"rows": value.tolist(), "names": list(value.names)}
        case pd.Index():
            return "index", {"items": value.tolist(), "name": value.name}
        case pd.Series():
            return "series", {
                "items": value.tolist(),
                "index": value.index,
                "name": value.name,
                "categories": value.cat.categories if value.dtype == "category" else None,
            }
        case pd.DataFrame():
            return "frame", {
                "items": [column.tolist() for _, column in value.items()],
                "index": value.index,
                "columns": value.columns,
            }
        case People():
            weights = None if value.design.weight_kind == "none" else value.weights.tolist()
            return "people", {
                "ids": value.ids,
                "weights": weights,
                "frequencies": value.design.weight_kind == "frequency",
            }
        case Sequences():
            return "sequences", {
                "codes": value.codes.tolist(),
                "ids": value.ids,
                "times": value.times,
                "states": list(value.alphabet.states),
                "labels": list(value.alphabet.labels),
                "colors": list(value.alphabet.colors),
            }
        case Channels():
            return "channels", {"items": list(value.items())}
        case Mapping():
            return "mapping", {"items": list(value.items())}
    return None


def _decode_series(items: Any, index: Any, name: Any, categories: Any) -> pd.Series:
    values = items if categories is None else pd.Categorical(items, categories, ordered=True)
    return pd.Series(values, index, name=name)


def _decode_frame(items: Any, index: Any, columns: Any) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(items)), index).set_axis(columns, axis=1)


def _decode_people(ids: Any, weights: Any, frequencies: bool) -> People:
    return People.from_ids(ids).with_weights(weights, frequencies=frequencies)


def _decode_sequences(
    codes: Any, ids: Any, times: Any, states: Any, labels: Any, colors: Any
) -> Sequences:
    alphabet = Alphabet(
        dict(zip(states, labels, strict=True)), colors=dict(zip(states, colors, strict=True))
    )
    code_matrix = np.array(codes, alphabet.dtype).reshape(len(ids), len(times))
    if code_matrix.max() > alphabet.ended_code:  # kernels do not check bounds
        raise ValueError("a code is outside the alphabet")
    return Sequences(code_matrix, alphabet, times, People.from_ids(ids))


# The parameter names of these functions are saved field names.
_BUILT_IN_DECODERS: dict[str, Callable[..., Any]] = {
    "missing": lambda: MISSING,
    "tuple": lambda items: tuple(items),
    "period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    "timestamp": lambda text: pd.Timestamp(text),
    "multi_index": lambda rows, names: pd.MultiIndex.from_tuples(rows, names=names),
    "index": lambda items, name: pd.Index(items, name=name, tupleize_cols=False),
    "series": _decode_series,
    "frame": _decode_frame,
    "people": _decode_people,
    "sequences": _decode_sequences,
    "channels": lambda items: Channels(dict(items)),
    "mapping": lambda items: dict(items),
}
