"""Each long call checks its memory need before it allocates."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse._core.runtime import memory
from lifecourse.events import Episode, frequent, from_states, from_strings, from_table, search
from tests.helpers import simulate_careers

# Each call, and a word of the job that the error names.
CALLS = {
    "from_states": (lambda d: from_states(d["sequences"]), "Creating"),
    "from_table": (lambda d: from_table(d["table"]), "Reading"),
    "from_strings": (lambda d: from_strings(d["texts"]), "Parsing"),
    "to_table": (lambda d: d["large"].to_table(), "Tabulating"),
    "to_strings": (lambda d: d["large"].to_strings(), "Formatting"),
    "to_states": (lambda d: d["large"].to_states(), "Converting"),
    "with_event": (lambda d: d["large"].with_event("x", at=1), "Sorting"),
    "parallel": (lambda d: lc.events.parallel({"a": d["large"], "b": d["large"]}), "Merging"),
    "frequent": (lambda d: frequent(d["large"], max_length=2), "Mining"),
    "episodes": (lambda d: lc.events.episodes(d["large"], Episode().wildcard("?")), "episodes"),
    "order": (lambda d: lc.events.order(d["large"]), "Ordering"),
    "order, many events": (lambda d: lc.events.order(d["wide"]), "pairs of events"),
    "frequent, many events": (lambda d: frequent(d["wide"], max_length=2), "Matching"),
    "frequent, many patterns": (lambda d: frequent(d["small"], max_length=7), "table of"),
    "search": (lambda d: search(d["small"], d["patterns"]), "Matching"),
    "by_person": (lambda d: d["patterns"].by_person("count"), "people by"),
    "discriminant": (lambda d: lc.events.discriminant(d["patterns"], d["groups"]), "Testing"),
    "rules": (lambda d: lc.events.rules(d["patterns"]), "rules"),
    "rules_between": (lambda d: lc.events.rules_between(*[d["patterns"][:500]] * 2), "pairs"),
    "within_groups": (lambda d: lc.events.within_groups(d["rules"], d["groups"]), "Testing"),
}


@pytest.fixture(scope="module")
def data():
    sequences = lc.from_wide(simulate_careers(2000, 30, 4, stay_probability=0.2))
    large = from_states(sequences, "state")
    small = large[:20]
    patterns = frequent(small, max_length=7)
    return {
        "sequences": sequences,
        "large": large,
        "table": large.to_table(),
        "texts": large.to_strings(),
        "small": small,
        "wide": from_table({"id": [1] * 200, "time": range(200), "event": range(1000, 1200)}),
        "patterns": patterns,
        "rules": lc.events.rules(patterns[:2000]),
        "groups": np.arange(20) % 10,
    }


@pytest.mark.parametrize(("call", "job"), CALLS.values(), ids=CALLS)
def test_call_raises_before_exceeding_memory_budget(call, job, data, monkeypatch):
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 1e6)
    with pytest.raises(lc.LimitError, match=f"{job}.* needs .* of memory"):
        call(data)
