"""Decompress a file into a private temporary directory, within a size limit."""

import importlib
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.formatting import format_bytes, format_count, format_values

_MODULE_BY_SUFFIX = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
_CHUNK_BYTES = 1 << 20
_MAX_NESTING_DEPTH = 2  # such as a .csv.gz in a .zip
# Beyond this size, content may exceed its compressed size by at most this ratio.
_UNCHECKED_BYTES = 250_000_000
_MAX_EXPANSION_RATIO = 250
_MIN_FREE_DISK_BYTES = 100_000_000


@contextmanager
def decompress_temporarily(path: Path) -> Iterator[Path]:
    """Yield `path`, or if it is compressed, a decompressed copy with the content's name.

    Only the current user can open the directory of the copy, which is removed on exit.
    """
    if not _is_compressed(path):
        _validate_not_archive(path.name, path)
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="lifecourse-") as directory:
        content_path = path
        content_name = path.name
        for depth in range(_MAX_NESTING_DEPTH):
            with ExitStack() as stack:
                compressed = stack.enter_context(content_path.open("rb"))
                stream, content_name = _open_content(compressed, content_name, path, stack)
                _validate_not_archive(content_name, path)
                # The name is kept, without any character that could select another directory.
                content_path = Path(directory, str(depth), re.sub(r"[/\\:]", "_", content_name))
                content_path.parent.mkdir()
                _copy_within_limits(stream, compressed, content_path, path)
            if not _is_compressed(content_path):
                break
        else:
            raise InputError(
                f"{path} is compressed more than {_MAX_NESTING_DEPTH} times.",
                hint="Decompress it, and read the result.",
            )
        yield content_path


def validate_expansion(content_bytes: int, compressed_bytes: int, path: Path) -> None:
    """Raise `LimitError` if the content of `path` is out of proportion to its compressed size."""
    if content_bytes > max(_UNCHECKED_BYTES, _MAX_EXPANSION_RATIO * compressed_bytes):
        raise LimitError(
            f"{path} expands to more than {format_bytes(_UNCHECKED_BYTES)} and more than "
            f"{_MAX_EXPANSION_RATIO} times its compressed size, which is the limit.",
            hint="If you trust the file, decompress it or save it as CSV, and read the result.",
        )


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() in (".zip", *_MODULE_BY_SUFFIX)


def _validate_not_archive(content_name: str, path: Path) -> None:
    if content_name.lower().endswith((".tar", ".tgz", ".7z", ".rar")):
        raise InputError(
            f"{path} is a {Path(content_name).suffix} archive, which cannot be read directly.",
            hint="Extract the table, and read that file.",
        )


def _open_content(
    compressed: IO[bytes], name: str, path: Path, stack: ExitStack
) -> tuple[IO[bytes], str]:
    """Return the decompressed stream of the file called `name`, and the name of its content."""
    suffix = Path(name).suffix.lower()
    if suffix != ".zip":
        module = importlib.import_module(_MODULE_BY_SUFFIX[suffix])
        return stack.enter_context(module.open(compressed, "rb")), Path(name).stem
    archive = stack.enter_context(zipfile.ZipFile(compressed))
    member = _get_only_member(archive, path)
    validate_expansion(member.file_size, path.stat().st_size, path)
    member_path = PurePosixPath(member.filename)
    content_name = member_path.name if member_path.suffix else Path(name).stem
    return stack.enter_context(archive.open(member)), content_name


def _get_only_member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not _is_macos_metadata(PurePosixPath(member.filename))
    ]
    if not members:
        raise InputError(f"{path} is empty: the archive contains no file.")
    if len(members) > 1:
        names = format_values([member.filename for member in members], max_count=12)
        raise InputError(
            f"{path} contains {format_count(len(members), 'file')}: {names}.",
            hint="Extract the archive, and read one of them.",
        )
    if members[0].flag_bits & 1:  # bit 0 of the general purpose flags
        raise InputError(
            f"{path} is encrypted.", hint="Extract it with its password, and read the result."
        )
    return members[0]


def _is_macos_metadata(name: PurePosixPath) -> bool:
    return "__MACOSX" in name.parts or name.name == ".DS_Store" or name.name.startswith("._")


def _copy_within_limits(
    stream: IO[bytes], compressed: IO[bytes], output_path: Path, path: Path
) -> None:
    """Copy `stream` to `output_path`, and stop as soon as the output exceeds a limit."""
    available_bytes = shutil.disk_usage(output_path.parent).free - _MIN_FREE_DISK_BYTES
    original_bytes = path.stat().st_size
    content_bytes = 0
    with output_path.open("xb") as output:
        while chunk := stream.read(_CHUNK_BYTES):
            content_bytes += len(chunk)
            # The ratio is that of the input consumed so far, so that the error comes early.
            validate_expansion(content_bytes, min(compressed.tell(), original_bytes), path)
            if content_bytes > max(available_bytes, _CHUNK_BYTES):
                raise LimitError(
                    f"The content of {path} does not fit in the temporary directory "
                    f"{tempfile.gettempdir()}.",
                    hint="Set the environment variable TMPDIR to a directory on a larger disk.",
                )
            output.write(chunk)
