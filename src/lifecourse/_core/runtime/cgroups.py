"""The CPU and memory limits that a container or a job scheduler sets with Linux control groups.

The file formats are those of the kernel's documentation of cgroup v1 and v2. A limit on any
ancestor of the process's group also applies to the process.
"""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
_MOUNT_DIRECTORY = Path("/sys/fs/cgroup")
# Above memory.high the kernel does not kill the process, but throttles it almost to a halt.
_MEMORY_LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")


def read_cpu_quota() -> float:
    """Return the lowest CPU quota as a number of cores, or infinity if there is none."""
    quotas = [math.inf]
    for directory in _iterate_group_directories("cpu"):
        fields = _read_fields(directory / "cpu.max") or [
            *_read_fields(directory / "cpu.cfs_quota_us"),
            *_read_fields(directory / "cpu.cfs_period_us"),
        ]
        # Without a quota, the first field is "max" in v2 and -1 in v1.
        if len(fields) == 2 and all(field.isdecimal() and int(field) for field in fields):
            quotas.append(int(fields[0]) / int(fields[1]))
    return min(quotas)


def read_memory_headroom() -> float:
    """Return the bytes that remain under the tightest memory limit, or infinity if there is none.

    Only anonymous memory counts as used, because the kernel can reclaim the page cache.
    """
    headroom = math.inf
    for directory in _iterate_group_directories("memory"):
        fields = [field for name in _MEMORY_LIMIT_FILES for field in _read_fields(directory / name)]
        if limits := [int(field) for field in fields if field.isdecimal()]:
            headroom = min(headroom, min(limits) - _read_anonymous_bytes(directory))
    return headroom


def _read_anonymous_bytes(directory: Path) -> int:
    fields = _read_fields(directory / "memory.stat")
    statistics = dict(zip(fields[::2], fields[1::2], strict=False))
    return int(statistics.get("anon") or statistics.get("total_rss") or 0)


def _iterate_group_directories(controller: str) -> Iterator[Path]:
    """Yield the directory of the process's group and of each ancestor, in v1 and in v2.

    Some may not exist: a container can have its own group mounted as the root.
    """
    for line in _read_text(_MEMBERSHIP_PATH).splitlines():
        controllers, _, group_name = line.partition(":")[2].partition(":")
        if not controllers:  # v2 has one hierarchy
            mount_names = {""}
        elif controller in controllers.split(","):
            mount_names = {controller, controllers}
        else:
            continue
        group = PurePosixPath(group_name.lstrip("/"))
        for mount_name in mount_names:
            for ancestor in (group, *group.parents):
                yield _MOUNT_DIRECTORY / mount_name / ancestor


def _read_fields(path: Path) -> list[str]:
    return _read_text(path).split()


def _read_text(path: Path) -> str:
    """Return the content of `path`, or an empty string if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""
