"""The display of `Sequences`, and the members that they inherit from `PersonData`."""

import pytest

import lifecourse as lc
from tests.helpers import from_letters


def test_sequences_are_not_iterable():
    with pytest.raises(TypeError, match="not iterable"):
        iter(from_letters("AB", "BA"))


def test_scalar_key_is_an_id():
    seqs = lc.from_strings({1: "a", 0: "b"})
    assert seqs[0].to_strings().to_dict() == {0: "b"}


def test_with_covariates_requires_named_columns():
    with pytest.raises(lc.InputError, match="DataFrame indexed by id, or a mapping"):
        from_letters("AB", "BA").with_covariates([1, 2])


def test_display_previews_five_truncated_sequences():
    lines = repr(from_letters("AB" * 30, *["A" * 60] * 5)).splitlines()
    assert lines[0] == "Sequences: 6 people, 2 distinct"
    assert lines[-6] == "  0  " + ("(A,1)-(B,1)-" * 8)[:87] + "..."
    assert lines[-2:] == ["  4  (A,60)", "  ..."]


def test_html_escapes_states_and_ids():
    seqs = lc.from_strings({"<i>": '"<b>"-x', "empty": "."})
    results = [seqs, seqs.alphabet, lc.Channels({"<b>": seqs, "other": seqs})]
    for result in results:
        html = result._repr_html_()
        assert "&lt;b&gt;" in html
        assert "<b>" not in html
        assert "<i>" not in html
    assert "No states: id &#x27;empty&#x27;" in seqs.summary()._repr_html_()
