"""Validate and write several output files as a unit."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import combinations
from pathlib import Path

from lifecourse._core.errors import InputError
from lifecourse._core.files import (
    PathLike,
    validate_distinct_paths,
    validate_output_path,
    write_atomically,
)


def validate_output_paths(outputs: Sequence[PathLike], inputs: Iterable[PathLike] = ()) -> None:
    """Raise `InputError` unless each of `outputs` is writable and is no other output or input."""
    for input_path in inputs:
        for output in outputs:
            validate_distinct_paths(output, input_path)
    for output in outputs:
        validate_output_path(output)
    for first, second in combinations(outputs, 2):
        if is_same_path(first, second):
            raise InputError(
                f"The outputs {first} and {second} name the same file.",
                hint="Give each output its own name.",
            )


def is_same_path(first: PathLike, second: PathLike) -> bool:
    """Return whether two paths, which need not exist, refer to one file or directory."""
    first, second = _resolve_path(first), _resolve_path(second)
    try:
        return first.samefile(second)
    except OSError:
        return first == second


def write_file_set(writers: Mapping[Path, Callable[[Path], object]]) -> None:
    """Write all files or none. Each writer receives a temporary path with the name of its file.

    No file is replaced until all are complete. If a replacement then fails or is interrupted, the
    earlier ones are undone, where the file system supports hard links.
    """
    with ExitStack() as rollbacks, ExitStack() as replacements:
        for path, write in writers.items():
            write(replacements.enter_context(write_atomically(path)))
        if len(writers) > 1:
            for path in writers:
                rollbacks.enter_context(_restore_on_failure(_resolve_path(path)))


def _resolve_path(path: PathLike) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


@contextmanager
def _restore_on_failure(path: Path) -> Iterator[None]:
    """If the block raises, restore the file that was at `path`, or remove a new one."""
    is_new = not os.path.lexists(path)
    backup_path = path.with_name(f".lifecourse-{uuid.uuid4().hex[:12]}")
    try:
        if path.is_file():
            with suppress(OSError):
                backup_path.hardlink_to(path)
        yield
    except BaseException:
        with suppress(OSError):
            if is_new:
                path.unlink()
            else:
                backup_path.replace(path)
        raise
    finally:
        with suppress(OSError):
            backup_path.unlink()
