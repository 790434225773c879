"""A distance matrix in a directory: written band by band, resumable, and verified when opened.

`distances.npy` holds the condensed matrix. While it is written, `unfinished.txt` has the CRC-32 of
each complete band. At the end, `checksums.txt` replaces it, with one more line that ties the
checksums to the manifest.

Only a writer takes the lock, so a finished store can be shared and can be read-only. This is safe
because readers map only finished files, and a finished file is never modified: a repair writes a
new one.
"""

import errno
import io
import mmap
import os
import shutil
import sys
import zlib
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from lifecourse._core.errors import InputError, LifecourseError, LimitError
from lifecourse._core.files import PathLike, sync_descriptor, write_atomically
from lifecourse._core.formatting import format_bytes
from lifecourse._core.messages import Argument
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse.pairwise.storage.condensed import CondensedMatrix, count_pairs, get_band_slice
from lifecourse.pairwise.storage.lazy import LazyMatrix
from lifecourse.pairwise.storage.manifest import (
    MANIFEST_NAME,
    StoreManifest,
    read_manifest,
    write_manifest,
)

VALUES_FILE_NAME = "distances.npy"
_JOURNAL_NAME = "unfinished.txt"
_CHECKSUMS_NAME = "checksums.txt"
_DAMAGED_NAME = ".damaged.npy"  # the previous values file, during a repair
_LOCK_NAME = ".lock"
_DTYPE = "<f8"
_HEADER_BYTES = 128
_CHECKSUM_BYTES = 9  # eight hexadecimal digits and a newline
_READ_BYTES = 2**20
_MAX_ADDRESS_MARGIN_BYTES = 2**30  # for the threads and kernels that the computation loads


def open_store(matrix: LazyMatrix, store: PathLike) -> CondensedMatrix:
    """Map the store of `matrix`, after computing every band that is missing or damaged."""
    directory = Path(os.path.expanduser(store))
    matrix.validate()
    is_finished = False
    with _translate_os_errors(directory, "read"):
        if _has_manifest(directory):
            files = _StoreFiles(directory, matrix, read_manifest(directory, matrix))
            is_finished = files.is_finished_and_intact()
    if not is_finished:
        _check_address_space(directory, _get_file_size(matrix))
        with _translate_os_errors(directory, "write"), _lock_store(directory):
            _write_store(directory, matrix)
    with _translate_os_errors(directory, "read"):
        try:
            values = np.load(directory / VALUES_FILE_NAME, mmap_mode="r")
        except OSError as error:
            if error.errno == errno.ENOMEM:
                raise _build_mapping_error(directory, _get_file_size(matrix)) from error
            raise
    return CondensedMatrix(np.asarray(values), matrix.row_count)


def _write_store(directory: Path, matrix: LazyMatrix) -> None:
    """Create, resume or repair the store. The caller holds the lock."""
    # Read the state again: another process may have changed it before the lock was acquired.
    if _has_manifest(directory):
        manifest = read_manifest(directory, matrix)
    else:
        _check_disk_space(directory, _get_file_size(matrix))
        manifest = write_manifest(directory, matrix)
    files = _StoreFiles(directory, matrix, manifest)
    if files.journal_path.exists() or not files.values_path.exists():
        files.resume()
    elif not files.is_finished_and_intact():
        files.repair()


@dataclass(frozen=True)
class _StoreFiles:
    """The values and checksums of a store whose manifest describes `matrix`."""

    directory: Path
    matrix: LazyMatrix
    manifest: StoreManifest

    @property
    def values_path(self) -> Path:
        return self.directory / VALUES_FILE_NAME

    @property
    def journal_path(self) -> Path:
        return self.directory / _JOURNAL_NAME

    @property
    def checksums_path(self) -> Path:
        return self.directory / _CHECKSUMS_NAME

    def is_finished_and_intact(self) -> bool:
        """Return whether the store is finished, with the right size, header and checksums."""
        try:
            # The size is read first: a writer creates the journal before the values.
            has_full_size = self.values_path.stat().st_size == _get_file_size(self.matrix)
            if not has_full_size or self.journal_path.exists():
                return False
            with self.values_path.open("rb") as values:
                if values.read(_HEADER_BYTES) != self._build_header():
                    return False
            if not self.manifest.requires_checksums and not self.checksums_path.exists():
                return True
            return all(self._verify_bands(self._read_final_checksums()))
        except FileNotFoundError:
            return False

    def resume(self) -> None:
        """Compute the bands from the first that is missing or damaged, in the same file."""
        self.journal_path.touch()
        self.values_path.touch()
        (self.directory / _DAMAGED_NAME).unlink(missing_ok=True)
        missing_bytes = _get_file_size(self.matrix) - self.values_path.stat().st_size
        _check_disk_space(self.directory, missing_bytes)
        is_intact = self._verify_bands(self.journal_path.read_bytes())
        first_band = [*is_intact, False].index(False)
        computed = self.matrix.iterate_bands(self.manifest.bands[first_band:])
        self._write_bands(
            first_band, (band.astype(_DTYPE, copy=False).data for _, band in computed)
        )

    def repair(self) -> None:
        """Replace the values file, copying its intact bands and computing the others."""
        _check_disk_space(self.directory, _get_file_size(self.matrix), is_repair=True)
        is_intact = self._verify_bands(self._read_final_checksums())
        damaged_path = self.values_path.replace(self.directory / _DAMAGED_NAME)
        self.journal_path.touch()
        self.values_path.touch()
        with damaged_path.open("rb") as damaged:
            self._write_bands(0, self._iterate_repaired_bands(damaged, is_intact))
        damaged_path.unlink()

    def _iterate_repaired_bands(self, damaged: BinaryIO, is_intact: list[bool]) -> Iterator[Buffer]:
        bands = list(zip(self.manifest.bands, is_intact, strict=True))
        computed = self.matrix.iterate_bands([rows for rows, intact in bands if not intact])
        for rows, intact in bands:
            if intact:
                start, stop = self._get_byte_range(rows)
                damaged.seek(start)
                yield damaged.read(stop - start)
            else:
                yield next(computed)[1].astype(_DTYPE, copy=False).data
        next(computed, None)  # ends its progress display

    def _write_bands(self, first_band: int, bands: Iterator[Buffer]) -> None:
        """Write `bands` from the index `first_band` on, and mark the store as finished."""
        starts = [*(rows.start for rows in self.manifest.bands), self.matrix.row_count]
        _, offset = self._get_byte_range(slice(0, starts[first_band]))
        # Through a memory map, a full disk would kill the process with SIGBUS.
        with self.values_path.open("r+b") as values, self.journal_path.open("r+b") as journal:
            values.write(self._build_header())
            values.seek(offset)
            journal.truncate(journal.seek(first_band * _CHECKSUM_BYTES))
            for band in bands:
                values.write(band)
                _sync_file(values)  # so that no checksum is ever on disk before its values
                journal.write(_format_checksum(zlib.crc32(band)))
                journal.flush()
            values.truncate()
            _sync_file(values)
            # Deleting the directory also deletes the lock, so another writer may have begun here.
            if not os.path.samestat(os.fstat(values.fileno()), self.values_path.stat()):
                raise FileNotFoundError(errno.ENOENT, "it was deleted while it was written")
        with write_atomically(self.checksums_path) as temporary_path:
            temporary_path.write_bytes(self.journal_path.read_bytes() + self._build_trailer())
        self.journal_path.unlink()

    def _read_final_checksums(self) -> bytes:
        """Return the checksums of a finished store; none if they are absent or of another store."""
        content = self.checksums_path.read_bytes() if self.checksums_path.exists() else b""
        trailer_start = len(self.manifest.bands) * _CHECKSUM_BYTES
        return content[:trailer_start] if content[trailer_start:] == self._build_trailer() else b""

    def _verify_bands(self, checksums: bytes) -> list[bool]:
        """Return, for each band, whether it is complete and matches its line of `checksums`."""

        def verify_band(index: int) -> bool:
            expected = checksums[index * _CHECKSUM_BYTES : (index + 1) * _CHECKSUM_BYTES]
            start, stop = self._get_byte_range(self.manifest.bands[index])
            return bool(expected) and expected == _read_checksum(self.values_path, start, stop)

        indices = range(len(self.manifest.bands))
        return run_blocks(verify_band, indices, description="Verifying the store")

    def _get_byte_range(self, rows: slice) -> tuple[int, int]:
        cells = get_band_slice(self.matrix.row_count, rows)
        return _HEADER_BYTES + 8 * cells.start, _HEADER_BYTES + 8 * cells.stop

    def _build_header(self) -> bytes:
        header = io.BytesIO()
        shape = (count_pairs(self.matrix.row_count),)
        np.lib.format.write_array_header_1_0(
            header, {"descr": _DTYPE, "fortran_order": False, "shape": shape}
        )
        return header.getvalue()

    def _build_trailer(self) -> bytes:
        return _format_checksum(zlib.crc32("".join(self.manifest.digests.values()).encode()))


def _get_file_size(matrix: LazyMatrix) -> int:
    return _HEADER_BYTES + 8 * count_pairs(matrix.row_count)


def _format_checksum(crc: int) -> bytes:
    return b"%08x\n" % crc


def _read_checksum(path: Path, start: int, stop: int) -> bytes | None:
    """Return the checksum of a range of bytes, or None if the file ends before `stop`."""
    crc = 0
    with path.open("rb") as file:
        file.seek(start)
        for offset in range(start, stop, _READ_BYTES):
            crc = zlib.crc32(file.read(min(_READ_BYTES, stop - offset)), crc)
        return _format_checksum(crc) if file.tell() == stop else None


def _sync_file(file: BinaryIO) -> None:
    file.flush()
    sync_descriptor(file.fileno())


def _has_manifest(directory: Path) -> bool:
    """Return whether `directory` is a store, as opposed to new or empty; otherwise raise."""
    # Hidden files are the lock, the system's, or the temporary file of an unfinished manifest.
    paths = directory.iterdir() if directory.is_dir() else ()
    names = {path.name for path in paths if not path.name.startswith(".")}
    if directory.is_file() or (names and MANIFEST_NAME not in names):
        raise InputError(
            t"{Argument('store', str(directory))} holds other files.",
            hint="Pass a new or empty directory.",
        )
    return bool(names)


@contextmanager
def _lock_store(directory: Path) -> Iterator[None]:
    """Hold the writer's lock, which the operating system releases if the process dies."""
    from filelock import FileLock, Timeout

    directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(directory / _LOCK_NAME, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise LifecourseError(
            f"The store {directory} is in use: another process holds its lock and is writing it.",
            hint=t"Wait until that process ends, or pass another directory as {Argument('store')}.",
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _translate_os_errors(directory: Path, operation: str) -> Iterator[None]:
    """Raise `LifecourseError` for an `OSError` while trying to "read" or "write" the store."""
    try:
        yield
    except OSError as error:
        if operation == "read":
            hint = t"Check the permissions and the disk, or pass another {Argument('store')}."
        elif error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            hint = t"Finished blocks are kept: free disk space or move the directory, and retry."
        elif error.errno == errno.ENOENT:
            hint = t"Repeat the call."
        elif os.path.exists(directory / MANIFEST_NAME):
            hint = t"It is unfinished or damaged: copy it to a writable directory, and pass that."
        else:
            hint = t"Pass a writable directory as {Argument('store')}."
        raise LifecourseError(
            f"Cannot {operation} the store {directory}: {error.strerror or error}.", hint=hint
        ) from error


def _check_disk_space(directory: Path, required_bytes: int, *, is_repair: bool = False) -> None:
    free_bytes = shutil.disk_usage(directory).free
    if required_bytes <= free_bytes:
        return
    problem = "needs"
    hint = t"Free disk space, or move it to a larger disk. Or leave out {Argument('store')}."
    if is_repair:
        problem = "is damaged, and its repair needs"
        hint = t"Free disk space, or delete {VALUES_FILE_NAME} to recompute all of it."
    raise LimitError(
        f"The store {directory} {problem} {format_bytes(required_bytes)} more, and its disk has "
        f"{format_bytes(free_bytes)} free.",
        hint=hint,
    )


def _check_address_space(directory: Path, file_size: int) -> None:
    """Raise `LimitError` unless a file of this size can be mapped, as `ulimit -v` may prevent."""
    if sys.platform == "win32":  # no such limit, and an anonymous map would commit memory
        return
    margin = min(file_size // 4, _MAX_ADDRESS_MARGIN_BYTES)
    try:
        # An inaccessible mapping takes address space but no memory.
        mmap.mmap(-1, file_size + margin, flags=mmap.MAP_PRIVATE, prot=0).close()
    except (OSError, OverflowError) as error:
        raise _build_mapping_error(directory, file_size) from error


def _build_mapping_error(directory: Path, file_size: int) -> LimitError:
    return LimitError(
        f"The store {directory} of {format_bytes(file_size)} is too large to map into the address "
        "space of this process.",
        hint=t"Raise the limit on virtual memory (ulimit -v), or leave out {Argument('store')}: "
        t"lc.cluster.clara, the ANOVA, silhouettes and MDS need no matrix.",
    )
