import pytest

import lifecourse as lc
from lifecourse._core.runtime import memory
from tests.helpers import simulate_careers


@pytest.mark.parametrize(
    ("size", "expected_bytes"),
    [("4GB", 4e9), ("1.5 g", 1.5e9), ("512 MiB", 2**29), (2e9, 2e9), (" 300mb ", 3e8)],
)
def test_size_is_parsed_with_decimal_and_binary_prefixes(size, expected_bytes):
    with lc.memory_budget(size):
        assert memory._get_budget_bytes() == expected_bytes


@pytest.mark.parametrize("size", ["lots", 4, "-1GB", "4,5 GB", True])
def test_invalid_size_raises(size):
    with pytest.raises(lc.InputError, match="such as '4GB'"), lc.memory_budget(size):
        pass


def test_budget_selects_the_storage_and_is_restored_on_exit(monkeypatch):
    seqs = lc.from_wide(simulate_careers(3200, 20, stay_probability=0))
    with lc.memory_budget("10MB"):
        assert not lc.distances(seqs, lc.measures.LCS()).is_stored
    assert lc.distances(seqs, lc.measures.LCS()).is_held
    monkeypatch.setenv("LIFECOURSE_MEMORY", "10MB")
    with pytest.raises(lc.LimitError, match="needs 41 MB of memory, and the budget has 0 MB left"):
        lc.distances(seqs, lc.measures.LCS(), store=True)


@pytest.mark.parametrize(
    ("membership", "directory", "limit_file", "usage"),
    [
        ("0::/job/step", "job", "memory.max", "anon 100000000\nfile 150000000"),
        ("0::/job/step", "job", "memory.high", "anon 100000000\nfile 150000000"),
        ("0::/not/mounted", ".", "memory.max", "anon 100000000"),
        ("4:memory:/job/step", "memory/job", "memory.limit_in_bytes", "total_rss 100000000"),
        ("4:cpu,memory:/job", "cpu,memory/job", "memory.limit_in_bytes", "total_rss 100000000"),
    ],
)
def test_cgroup_limit_bounds_available_memory(
    membership, directory, limit_file, usage, mock_cgroups
):
    files = {
        f"{directory}/step/{limit_file}": "max",
        f"{directory}/{limit_file}": 300_000_000,
        f"{directory}/memory.stat": usage,
    }
    mock_cgroups(f"3:cpu:/other\n{membership}", files)
    assert memory.get_available_bytes() == 0.8 * 200e6


@pytest.mark.parametrize(("high", "maximum"), [(2e8, 9e8), (9e8, 2e8)])
def test_lower_of_memory_high_and_memory_max_applies(high, maximum, mock_cgroups):
    mock_cgroups("0::/job", {"job/memory.high": int(high), "job/memory.max": int(maximum)})
    assert memory.get_available_bytes() == 0.8 * 2e8


def test_usage_above_memory_high_leaves_no_memory(mock_cgroups):
    mock_cgroups("0::/", {"memory.high": 100, "memory.stat": "anon 200"})
    assert memory.get_available_bytes() == 0
