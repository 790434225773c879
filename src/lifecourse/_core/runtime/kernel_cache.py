"""The disk cache of compiled kernels, which never returns stale or corrupt machine code."""

import contextlib
import functools
import hashlib
import marshal
import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.registry import CPUDispatcher

from lifecourse._core.runtime import simd

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_source_digests: WeakKeyDictionary[Callable[..., Any], str] = WeakKeyDictionary()


class KernelCache(FunctionCache):  # type: ignore[misc]
    """A cache that is keyed by a kernel's callees and constants. Numba checks only its file."""

    def __init__(self, function: Callable[..., Any], options: Mapping[str, object]) -> None:
        super().__init__(function)
        self._compiler_description = f"{options!r} {get_source_digest(simd.get_lane_count)}"
        self._cache_file = _VerifiedCacheFile(
            self._cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        lines = [self._compiler_description, *_describe_dependencies(self._py_func, set())]
        digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
        return (sig, codegen.magic_tuple(), digest)

    def save_overload(self, sig: Any, data: Any) -> None:
        """Save a compiled signature. If the disk is full, the next process compiles it again."""
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


class _VerifiedCacheFile(IndexDataCacheFile):  # type: ignore[misc]
    """Index and data files with checksums, in which each data file also holds its own key.

    Numba writes the index before the data file, and reuses the names of data files. After a failed
    write, or a race between processes, an index entry can therefore refer to the code of another
    key. The index is treated only as a hint, and every mismatch is a cache miss.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        stored_key, data = super().load(key) or (None, None)
        return data if stored_key == key else None

    def _load_index(self) -> Any:
        return self._read_verified(self._index_path) or {}

    def _save_index(self, overloads: Any) -> None:
        self._write_with_checksum(self._index_path, overloads)

    def _load_data(self, name: str) -> Any:
        return self._read_verified(self._data_path(name))

    def _save_data(self, name: str, data: Any) -> None:
        self._write_with_checksum(self._data_path(name), data)

    def _compute_checksum(self, path: str, payload: bytes) -> bytes:
        """Hash `payload` together with the file name, Numba's version and the source's stamp."""
        context = repr((os.path.basename(path), self._version, self._source_stamp))
        return hashlib.sha256(context.encode() + payload).digest()

    def _write_with_checksum(self, path: str, value: Any) -> None:
        payload = self._dump(value)
        with self._open_for_write(path) as stream:
            stream.write(self._compute_checksum(path, payload) + payload)

    def _read_verified(self, path: str) -> Any:
        """Return the object in `path`, or None if the file is missing, corrupt or obsolete."""
        try:
            content = Path(path).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != self._compute_checksum(path, payload):
            return None
        try:
            return pickle.loads(payload)
        except ImportError, AttributeError:  # a signature refers to a type that has been renamed
            return None


def get_source_digest(function: Callable[..., Any]) -> str:
    """Return the digest of the file that defines `function`, as it was at the first request."""
    if function not in _source_digests:
        path = function.__code__.co_filename
        try:
            status = os.stat(path)
            digest = _hash_file(path, status.st_mtime_ns, status.st_size)
        except OSError:  # defined interactively
            digest = hashlib.sha256(marshal.dumps(function.__code__)).hexdigest()
        _source_digests[function] = digest
    return _source_digests[function]


def get_closure_variables(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the variables that `function` closes over, by name."""
    values = (cell.cell_contents for cell in function.__closure__ or ())
    return dict(zip(function.__code__.co_freevars, values, strict=True))


@functools.cache
def _hash_file(path: str, modification_time: int, byte_count: int) -> str:
    """Return the SHA-256 of `path`. The other arguments invalidate the memoised result."""
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _describe_dependencies(function: Callable[..., Any], visited: set[object]) -> Iterator[str]:
    """Yield the source digests of `function` and its callees, and the constants that they read."""
    if function in visited:
        return
    visited.add(function)
    yield get_source_digest(function)
    names = sorted(_collect_names(function.__code__))
    variables = {**function.__globals__, **get_closure_variables(function)}
    modules = [variables[name] for name in names if isinstance(variables.get(name), ModuleType)]
    for namespace in (variables, *map(vars, modules)):
        for name in names:
            value = namespace.get(name)
            if isinstance(value, CPUDispatcher):
                yield from _describe_dependencies(value.py_func, visited)
            elif isinstance(value, int | float | str | tuple):
                yield f"{name}={value!r}"


def _collect_names(code: CodeType) -> set[str]:
    """Return the global, attribute and free variable names in `code` and its nested functions."""
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return {*code.co_names, *code.co_freevars}.union(*map(_collect_names, nested))
