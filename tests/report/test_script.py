import pytest

import lifecourse as lc
from lifecourse.report._script import Call, Script
from tests.helpers import from_letters


def test_results_are_written_as_the_expressions_that_produced_them():
    script = Script()
    seqs = script.assign("seqs", Call(lc.from_strings, ["A-B", "B-B", "A-A"]))
    seqs = script.assign("seqs", Call(seqs.filter, min_observed=1))
    sample = script.inline(Call(seqs.sample, 2, seed=0))
    measure = script.inline(Call(lc.measures.LCS))
    d = script.assign("d", Call(lc.distances, sample, measure, to=None, store=False))
    assert script.lines[2:] == [
        "seqs = lc.from_strings(['A-B', 'B-B', 'A-A'])",
        "seqs = seqs.filter(min_observed=1)",
        "d = lc.distances(seqs.sample(2, seed=0), lc.measures.LCS(), store=False)",
    ]
    variables = {}
    exec(str(script), variables)
    assert variables["d"].to_frame().equals(d.to_frame())


def test_function_is_qualified_by_its_package():
    script = Script()
    script.assign("events", Call(lc.events.from_strings, ["(a)-1-(b)"]))
    assert script.lines[-1] == "events = lc.events.from_strings(['(a)-1-(b)'])"


def test_failed_call_is_not_recorded():
    script = Script()
    with pytest.raises(lc.InputError):
        script.assign("table", Call(lc.read_table, "nonexistent.csv"))
    assert str(script) == "import lifecourse as lc\n"


def test_call_that_a_script_could_not_repeat_raises():
    with pytest.raises(TypeError, match="No line of the script produced"):
        Script().assign("costs", Call(lc.costs.constant, from_letters("AB")))
    with pytest.raises(TypeError, match="is not public"):
        Script().assign("seqs", Call(from_letters, "AB"))
