"""`store.json`: what a store on disk was computed from, and where its bands start."""

import hashlib
import json
import zlib
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.files import write_atomically
from lifecourse._core.messages import Argument
from lifecourse._core.version import __version__
from lifecourse.data.serialization import JsonCodec
from lifecourse.measures._base import Batch
from lifecourse.pairwise.serialization import get_measure_schemas
from lifecourse.pairwise.storage.lazy import LazyMatrix

MANIFEST_NAME = "store.json"
FORMAT_NAME = "lifecourse distances"
FORMAT_VERSION = 1
# Release 0.1.0 wrote these keys only. Later releases add "checksum".
_REQUIRED_KEYS = frozenset(
    ["format", "version", "written_by", "measure", "normalize", "sequences", "settings", "bands"]
)


@dataclass(frozen=True)
class StoreManifest:
    """A validated manifest.

    Attributes
    ----------
    digests
        The digests of the "sequences" and of the "settings".
    bands
        The rows of each band.
    requires_checksums
        False for a store of release 0.1.0, which deleted the checksums when it finished.
    """

    digests: dict[str, str]
    bands: list[slice]
    requires_checksums: bool


def write_manifest(directory: Path, matrix: LazyMatrix) -> StoreManifest:
    """Write the manifest of a new store for `matrix`."""
    digests = _compute_digests(matrix)
    bands = matrix.plan_bands()
    document = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "written_by": f"lifecourse {__version__}",
        "measure": repr(matrix.measure),
        "normalize": matrix.normalize,
        **digests,
        "bands": [*(rows.start for rows in bands), matrix.row_count],
    }
    text = json.dumps(document | {"checksum": _compute_checksum(document)})
    with write_atomically(directory / MANIFEST_NAME) as temporary_path:
        temporary_path.write_text(text + "\n", encoding="utf-8")
    return StoreManifest(digests, bands, requires_checksums=True)


def read_manifest(directory: Path, matrix: LazyMatrix) -> StoreManifest:
    """Read the manifest, and raise `InputError` unless it is intact and describes `matrix`."""
    path = directory / MANIFEST_NAME
    document = _parse_document(path)
    digests = _compute_digests(matrix)
    boundaries = document["bands"]
    for name, digest in digests.items():
        if document[name] != digest:
            raise InputError(
                f"The store {directory} was made from other {name}: {boundaries[-1]:,} distinct "
                f"sequences, {document['measure']} and normalize {document['normalize']}.",
                hint=t"Pass another directory as {Argument('store')}, or delete this one.",
            )
    if boundaries[-1] != matrix.row_count:
        raise _build_damage_error(path)
    bands = [slice(start, stop) for start, stop in pairwise(boundaries)]
    return StoreManifest(digests, bands, requires_checksums="checksum" in document)


def _parse_document(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise _build_damage_error(path) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
        raise _build_damage_error(path)
    version = document.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"The store {path.parent} has format version {version}, and was written by "
            f"{document.get('written_by')}.",
            hint="Upgrade to open it.",
        )
    if not _is_intact(document):
        raise _build_damage_error(path)
    return document


def _is_intact(document: dict[str, Any]) -> bool:
    content = {key: value for key, value in document.items() if key != "checksum"}
    if content.keys() != _REQUIRED_KEYS or content["version"] != FORMAT_VERSION:
        return False
    if "checksum" in document and document["checksum"] != _compute_checksum(content):
        return False
    match content["bands"]:
        case [0, _, *_] as boundaries if all(type(row) is int for row in boundaries):
            return all(start < stop for start, stop in pairwise(boundaries))
    return False


def _build_damage_error(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged, or its directory is not a store of distances.",
        hint=t"Pass another directory as {Argument('store')}, or delete this one to recompute it.",
    )


def _compute_checksum(content: dict[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(content, sort_keys=True).encode()):08x}"


def _compute_digests(matrix: LazyMatrix) -> dict[str, str]:
    """Return digests of the unique sequences and the settings. Ids and row order have no effect."""
    codec = JsonCodec(get_measure_schemas(), allow_user_classes=True)
    settings = json.dumps([codec.encode(matrix.measure), matrix.normalize, matrix.max_length])
    return {
        "sequences": _compute_batch_digest(matrix.batch, codec),
        "settings": hashlib.sha256(settings.encode()).hexdigest(),
    }


def _compute_batch_digest(batch: Batch, codec: JsonCodec) -> str:
    channels = {
        name: _compute_batch_digest(channel, codec) for name, channel in batch.channels.items()
    }
    header = json.dumps([codec.encode(list(batch.alphabet.states)), batch.codes.shape, channels])
    digest = hashlib.sha256(header.encode())
    digest.update(np.ascontiguousarray(batch.codes, batch.codes.dtype.newbyteorder("<")).data)
    return digest.hexdigest()
