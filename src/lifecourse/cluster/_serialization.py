"""Typologies as versioned JSON. Loading constructs only declared classes and executes no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lifecourse._core.errors import InputError, LifecourseError
from lifecourse._core.files import PathLike, write_atomically
from lifecourse._core.version import __version__
from lifecourse.cluster._prototypes import Prototypes
from lifecourse.data.serialization import JsonCodec, RecordSchema
from lifecourse.pairwise.serialization import get_measure_schemas

FORMAT_NAME = "lifecourse typology"
FORMAT_VERSION = 1

# In both mappings a key is a saved field name, which must never change, and a value an attribute.
_TYPOLOGY_ATTRIBUTES = {
    "labels": "labels",
    "table": "table",
    "method": "method",
    "prototypes": "prototypes",
    "people": "people",
}
_PROTOTYPES_SCHEMA = RecordSchema(
    "Prototypes",
    Prototypes,
    {"sequences": "sequences", "measure": "measure", "normalize": "normalize"},
)


def save_typology(path: PathLike, attributes: Mapping[str, Any]) -> None:
    """Write a typology, given as a mapping from attribute name to value."""
    codec = _create_codec()
    document = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "written_by": f"lifecourse {__version__}",
    }
    for name, attribute in _TYPOLOGY_ATTRIBUTES.items():
        document[name] = codec.encode(attributes[attribute])
    text = json.dumps(document, allow_nan=False)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text + "\n", encoding="utf-8")


def load_typology(path: PathLike) -> dict[str, Any]:
    """Read a typology as a mapping from attribute name to value."""
    codec = _create_codec()
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
        if document["format"] != FORMAT_NAME:
            raise ValueError(document["format"])
        if document["version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} was written by {document['written_by']}.", hint="Upgrade to open it."
            )
        return {
            attribute: codec.decode(document[name])
            for name, attribute in _TYPOLOGY_ATTRIBUTES.items()
        }
    except LifecourseError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", hint="Check the path.") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(
            f"{path} is not a complete typology.", hint="Pass a file that Typology.save wrote."
        ) from error


def _create_codec() -> JsonCodec:
    return JsonCodec([_PROTOTYPES_SCHEMA, *get_measure_schemas()])
