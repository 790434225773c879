"""Validation of output paths, and atomic, durable writes."""

import errno
import os
import re
import shutil
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lifecourse._core.errors import InputError, LifecourseError

PathLike = str | os.PathLike[str]

_ACL_ATTRIBUTE = "system.posix_acl_access"
_MAX_SYMLINK_DEPTH = 40
# On Windows a file would inherit the restrictive ACL of a private directory, and keep it.
_TEMPORARY_DIRECTORY_MODE = 0o700 if os.name == "posix" else 0o777
_DEFAULT_HINT = "Choose another output path."
_HINTS = {
    errno.ENOSPC: "Free some disk space, or choose an output path on another disk.",
    errno.EDQUOT: "Free some disk space, or choose an output path on another disk.",
    errno.ENAMETOOLONG: "Choose a shorter name.",
}
# For each temporary path in use, the output that it stands for in error messages.
_pending_outputs: dict[Path, Path] = {}


def validate_distinct_paths(output: PathLike, source: PathLike) -> None:
    """Raise `InputError` if `output` is the file `source`, under any of its names."""
    with suppress(OSError):  # a path that does not exist is no alias of the other
        if _expand_user(output).samefile(_expand_user(source)):
            raise InputError(f"The output {output} would replace the input.", hint=_DEFAULT_HINT)


def validate_output_path(path: PathLike) -> None:
    """Raise `InputError` unless `write_atomically` can write `path`. Nothing is left behind."""
    path = _expand_user(path)
    with _translate_os_errors(path, InputError):
        if not _is_stream(path, _stat_writable_file(path)):
            target = Path(os.path.realpath(path))
            _probe_directory(target.parent, target.name)


def validate_output_directory(path: PathLike) -> None:
    """Raise `InputError` unless files can be created in `path`. Nothing is left behind.

    The directory need not exist, if it can be created.
    """
    path = _expand_user(path)
    with _translate_os_errors(path, InputError):
        _probe_directory(Path(os.path.realpath(path)), "probe")


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same name, which replaces `path` if the block succeeds.

    The temporary file is in a private directory, so nobody else can read it until it is complete
    and has the permissions of the file that it replaces. Missing directories are created and
    symbolic links are followed. A stream, such as a FIFO or /dev/stdout, is not replaced, but
    receives a copy of the complete file.
    """
    path = _expand_user(path)
    with _translate_os_errors(path, InputError):
        status = _stat_writable_file(path)
        is_stream = _is_stream(path, status)
    with _translate_os_errors(path, LifecourseError):
        target = Path(os.path.realpath(path))
        directory = Path(tempfile.gettempdir()) if is_stream else target.parent
        directory.mkdir(parents=True, exist_ok=True)
        with _create_private_directory(directory) as private_directory:
            temporary_path = private_directory / path.name  # writers infer the format from the name
            temporary_path.touch(0o666 if status is None else 0o600)
            _pending_outputs[temporary_path] = _pending_outputs.get(path, path)
            try:
                yield temporary_path
            finally:
                del _pending_outputs[temporary_path]
            if is_stream:
                _copy_to_stream(temporary_path, path)
            else:
                _replace_durably(temporary_path, target)


def _expand_user(path: PathLike) -> Path:
    """Expand "~", but unlike `Path.expanduser`, accept a name such as "~data.csv"."""
    return Path(os.path.expanduser(path))


@contextmanager
def _translate_os_errors(path: Path, error_class: type[LifecourseError]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = str(error.strerror or error).removesuffix(".")
        raise error_class(
            f"Cannot write {_pending_outputs.get(path, path)}: {reason}.",
            hint=_HINTS.get(error.errno or 0, _DEFAULT_HINT),
        ) from error


def _stat_writable_file(path: Path) -> os.stat_result | None:
    """Return the status of `path`, or None if it does not exist. Raise if it is not writable."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    except NotADirectoryError:
        raise _make_not_a_directory_error(_find_existing_ancestor(path)) from None
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, "it is a directory")
    if _find_descriptor(path) is not None:  # already open, so its permissions do not apply
        return status
    # A rename ignores the permissions of its target, and os.access grants everything to root.
    if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    if stat.S_ISREG(status.st_mode):
        parent_status = path.resolve().parent.stat()
        permitted_users = (0, status.st_uid, parent_status.st_uid)
        if parent_status.st_mode & stat.S_ISVTX and os.geteuid() not in permitted_users:
            raise PermissionError(errno.EPERM, "only the owner of the file may replace it")
    return status


def _make_not_a_directory_error(path: Path) -> OSError:
    return NotADirectoryError(errno.ENOTDIR, f"{path} is a file, not a directory")


def _find_existing_ancestor(path: Path) -> Path:
    """Return `path` if it exists, and otherwise its nearest parent that does."""
    return next(filter(os.path.lexists, (path, *path.parents)), Path(path.anchor))


def _probe_directory(directory: Path, file_name: str) -> None:
    """Create `file_name` and the missing components of `directory` in a temporary location."""
    ancestor = _find_existing_ancestor(directory)
    if not stat.S_ISDIR(ancestor.stat().st_mode):
        raise _make_not_a_directory_error(ancestor)
    with _create_private_directory(ancestor) as private_directory:
        probe_directory = private_directory / directory.relative_to(ancestor)
        probe_directory.mkdir(parents=True, exist_ok=True)
        (probe_directory / file_name).touch()


@contextmanager
def _create_private_directory(parent: Path) -> Iterator[Path]:
    """Yield a new hidden directory, and remove it with its content on exit."""
    directory = parent / f".lifecourse-{uuid.uuid4().hex[:12]}"
    try:
        directory.mkdir(_TEMPORARY_DIRECTORY_MODE)  # inside `try`, in case a signal follows at once
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _is_stream(path: Path, status: os.stat_result | None) -> bool:
    """Return whether `path` is a device, a FIFO or an open file descriptor."""
    if status is None:
        return False
    return not stat.S_ISREG(status.st_mode) or _find_descriptor(path) is not None


def _find_descriptor(path: Path) -> int | None:
    """Return the file descriptor that a path such as /dev/stdout refers to, or None."""
    descriptor_pattern = rf"/(?:dev|proc/{os.getpid()}(?:/task/\d+)?)/fd/(\d+)"
    for _ in range(_MAX_SYMLINK_DEPTH):
        path = Path(os.path.realpath(path.parent), path.name)
        if match := re.fullmatch(descriptor_pattern, str(path)):
            return int(match[1])
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _copy_to_stream(source: Path, path: Path) -> None:
    descriptor = _find_descriptor(path)
    if descriptor == 1 and sys.stdout is not None:
        sys.stdout.flush()
    # Reopening a redirected descriptor by name would truncate its file and lose its offset.
    with (
        source.open("rb") as input_stream,
        open(path if descriptor is None else os.dup(descriptor), "wb") as output_stream,
    ):
        shutil.copyfileobj(input_stream, output_stream)


def _replace_durably(source: Path, target: Path) -> None:
    """Rename `source` to `target`, so that after a crash `target` is the old or the new file."""
    with source.open("r+b") as stream:
        if os.name == "posix" and target.exists():
            _copy_permissions(target, source)
        sync_descriptor(stream.fileno())
    source.replace(target)
    with suppress(OSError):  # Windows and some file systems cannot open or sync a directory
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sync_descriptor(descriptor: int) -> None:
    """Write the data of an open file to disk, where the file system supports that."""
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # the file system has no fsync
            raise


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy the mode and the ACL, and where that is permitted, the owner and the group."""
    status = source.stat()
    with suppress(OSError):
        os.chown(destination, -1, status.st_gid)
    with suppress(OSError):
        os.chown(destination, status.st_uid, -1)
    if sys.platform == "linux":
        with suppress(OSError):  # an ACL inherited from the directory could grant more access
            os.removexattr(destination, _ACL_ATTRIBUTE)
        with suppress(OSError):
            os.setxattr(destination, _ACL_ATTRIBUTE, os.getxattr(source, _ACL_ATTRIBUTE))
    mode = stat.S_IMODE(status.st_mode)
    if destination.stat().st_gid != status.st_gid:  # another group gets no more than other users
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):  # FAT and some network file systems have no modes
        destination.chmod(mode)
