import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse._core.errors import collect_warnings
from lifecourse._core.messages import Argument
from lifecourse.strings import Levenshtein, _candidate_index, doubtful, merge, summary
from tests.naive import strings as naive

pytestmark = pytest.mark.filterwarnings("ignore:.*letter case")

RECORDS = st.lists(
    st.tuples(
        st.text("abA", min_size=1, max_size=4),
        st.text("xy", min_size=1, max_size=3),
        st.sampled_from(["p", "p", "q", "P"]),
    ),
    min_size=1,
    max_size=14,
)
MEASURES = st.builds(
    Levenshtein,
    indel=st.sampled_from([1, 0.1]),
    substitution=st.sampled_from([2, 1, 1.5]),
    normalize=st.sampled_from([None, None, "longer", "longest", "max_distance"]),
    ignore_case=st.booleans(),
)
LIMITS = st.tuples(st.sampled_from([0, 0.3, 2, 3, 9]), st.sampled_from([0, 0.5, 2]), st.just(0))
KEYS = ["town", "street", "year"]


def merge_towns(left, right, limit=2, **options):
    return merge({"town": left}, {"town": right}, on={"town": limit}, **options)


def get_cells(table, *columns):
    selection = table[list(columns)].astype(object)
    return list(map(tuple, selection.where(selection.notna(), None).to_numpy().tolist()))


def test_merge_reproduces_kohler_2016():
    """The slide on sqstrmerge in Kohler (2016): m:1 on county and year, with max(6 0)."""
    right_counties = ["Schwedt/ Oder, Stadt", "Weimar", "Angermünde", "Jena"]
    left_counties = ["Schwedt Oder, Stadtkreis", "Weimar, Land", "k Angermuende", "Jena"]
    left = pd.DataFrame({"county": left_counties * 2, "year": 1950})
    right = pd.DataFrame(
        {"county": right_counties * 2, "year": [1960] * 4 + [1950] * 4, "size": range(8)}
    )
    options = {"on": {"county": 6, "year": 0}, "kind": "m:1"}
    table = merge(left, right, **options)
    assert get_cells(table[:4], "county_right", "county_distance", "size") == list(
        zip(right_counties, [6, 6, 5, 0], [4, 5, 6, 7], strict=True)
    )
    assert get_cells(table[8:], "county", "year", "source") == [
        (county, 1960, "right") for county in right_counties
    ]
    assert get_cells(
        summary(table).reset_index(), "match", "distance", "both", "left", "right"
    ) == [
        ("exact", 0, 2, 0, 0),
        ("close", 5, 2, 0, 0),
        ("close", 6, 4, 0, 0),
        ("none", None, 0, 0, 4),
    ]
    sq_table = merge(left, right, **options, measure=Levenshtein(count="bytes"), exclusive=True)
    assert sq_table["county_distance"][:4].tolist() == [6, 6, 6, 0]
    assert get_cells(doubtful(table), "county", "rows") == [(name, 2) for name in left_counties[:3]]


@pytest.mark.parametrize(
    ("kind", "exclusive"), [("1:1", False), ("m:1", False), ("m:1", True), ("1:m", False)]
)
@settings(max_examples=60)
@given(RECORDS, RECORDS, LIMITS, st.tuples(MEASURES, MEASURES, MEASURES))
def test_merge_equals_brute_force(monkeypatch, kind, exclusive, queries, targets, limits, measures):
    monkeypatch.setattr(_candidate_index, "_SORT_COST_PER_NAME", len(queries) % 2 * 1e9)
    targets = list(dict.fromkeys(targets))
    queries = list(dict.fromkeys(queries)) if kind == "1:1" else queries + queries[:2]
    step = -1 if kind == "1:m" else 1
    table = merge(
        *[pd.DataFrame(rows, columns=KEYS) for rows in (queries, targets)][::step],
        on=dict(zip(KEYS, limits, strict=True)),
        measure=dict(zip(KEYS, measures, strict=True)),
        kind=kind,
        exclusive=exclusive,
    )
    expected_matches = naive.match_records(
        queries, targets, limits, measures, exclusive or kind == "1:1"
    )
    rows = get_cells(table, *["left_row", "right_row"][::step], "match", "distance")
    assert sorted(query_row for query_row, *_ in rows if query_row is not None) == list(
        range(len(queries))
    )
    matched_targets = {
        target_row for query_row, target_row, *_ in rows if None not in (query_row, target_row)
    }
    unmatched_targets = [target_row for query_row, target_row, *_ in rows if query_row is None]
    assert sorted([*matched_targets, *unmatched_targets]) == list(range(len(targets)))
    for query_row, target_row, status, distance in rows:
        if query_row is not None:
            expected = expected_matches[queries[query_row]]
            assert (status, None if target_row is None else targets[target_row]) == expected[:2]
            assert distance == pytest.approx(expected[2], abs=1e-12)
    matched_table = table[table["source"] == "both"]
    assert np.allclose(
        matched_table.filter(like="_distance").sum(axis=1), matched_table["distance"], atol=1e-12
    )
    assert summary(table).to_numpy().sum() == len(table)


@given(RECORDS, RECORDS, st.integers(0, 99))
def test_merge_is_invariant_to_row_order_and_thread_count(left, right, seed):
    tables = [pd.DataFrame(rows, columns=KEYS).drop_duplicates() for rows in (left, right)]
    on = {"town": 3, "street": 2, "year": 0}
    original_result = merge(*tables, on=on, threads=1)
    permuted_result = merge(
        *(t.sample(frac=1, random_state=seed) for t in tables), on=on, threads=3
    )
    pd.testing.assert_frame_equal(
        *(
            t.sort_values(["left_row", "right_row"], ignore_index=True)
            for t in (original_result, permuted_result)
        )
    )
    pd.testing.assert_frame_equal(doubtful(original_result), doubtful(permuted_result))


def test_ties_are_ambiguous_and_list_their_candidates():
    table = merge_towns(["Calle", "Gera", "Gena"], ["Halle", "Celle", "Geha"])
    assert get_cells(table, "town", "source", "match", "distance", "candidates") == [
        ("Calle", "left", "ambiguous", 2, "Celle; Halle"),
        ("Gera", "left", "ambiguous", 2, "Geha"),
        ("Gena", "left", "ambiguous", 2, "Geha"),
        ("Halle", "right", "ambiguous", 2, "Calle"),
        ("Celle", "right", "ambiguous", 2, "Calle"),
        ("Geha", "right", "ambiguous", 2, "Gena; Gera"),
    ]
    many_ties = merge_towns(["A"], [f"A{letter}" for letter in "bcdefghijklm"])
    assert many_ties["candidates"][0].endswith("Aj; Ak; and 2 more")


def test_exact_match_takes_precedence_and_then_minimum_distance():
    left, right = ["Weimarr", "Weimar", "Got", "Goth"], ["Gotha", "Weimar"]
    assert get_cells(merge_towns(left, right), "match", "town_right", "candidates") == [
        ("none", None, None),
        ("exact", "Weimar", None),
        ("taken", None, "Gotha"),
        ("close", "Gotha", None),
    ]
    assert merge_towns(left, right, kind="m:1")["right_row"].tolist() == [1, 1, 0, 0]
    pd.testing.assert_frame_equal(
        merge_towns(left, right, kind="m:1", exclusive=True), merge_towns(left, right)
    )
    assert doubtful(merge_towns(left, right))["town"].tolist() == ["Got", "Goth"]


def test_equal_soundex_codes_are_ties_and_not_duplicate_keys():
    left = ["Coburg", "Mainz", "Ulmm"]
    right = ["Coburg", "Cobourg", "Maintz", "Meinz", "Manz", "Ulm"]
    table = merge_towns(left, right, 0, measure=Levenshtein(soundex=True))
    assert get_cells(table[:3], "match", "town_right") == [
        ("exact", "Coburg"),
        ("ambiguous", None),
        ("close", "Ulm"),
    ]


@pytest.mark.parametrize("missing_value", [None, np.nan, pd.NA, "", "  ", "NA", ".", -9, "-9.0"])
def test_missing_keys_are_neither_matched_nor_duplicates(missing_value):
    table = {"town": ["Au", missing_value, missing_value, "Au"], "year": [1, 1, 1, missing_value]}
    joined = merge(table, table, on={"town": 9, "year": 0}, missing=[-9])
    assert joined["match"].tolist() == ["exact"] + ["missing key"] * 6
    assert joined["source"].tolist() == ["both"] + ["left"] * 3 + ["right"] * 3


def test_key_may_be_all_missing_or_the_literal_text_na():
    assert merge_towns([None], [np.nan])["match"].tolist() == ["missing key"] * 2
    assert doubtful(merge_towns([None], ["Au"])).empty
    assert merge_towns(["NA"], ["NA"], not_missing=["NA"])["match"].tolist() == ["exact"]


DATES = pd.to_datetime(["1920-01-31", "1921-02-03"])


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ([1920, 1921], [1920.0, 1921.0]),
        ([1920, 1921], [" 1920", "1921 "]),
        ([1920.0, 1921.0], ["1920.0", "1921,00"]),
        (["1920", "1921"], ["1920.0", "1921.000"]),
        (pd.Categorical([1920, 1921]), pd.array([1920, 1921], "Int16")),
        ([1920, "unknown"], ["1920.0", "unknown"]),
        ([1067, 99423], ["01067", "99423"]),
        ([1.5, 1e-7], ["1.50", "0.0000001"]),
        (np.float32([0.1, 2.5]), [0.1, Decimal("2.50")]),
        ([2**60, 2**60 + 1], [str(2**60), str(2**60 + 1)]),
        ([True, False], ["Yes", "no"]),
        ([1, 0], ["TRUE", "FALSE"]),
        (DATES, ["1920-01-31", "1921-02-03T00:00:00"]),
        (DATES, ["31.01.1920", "3.2.1921"]),
        (DATES, [19200131, 19210203]),
        (DATES.tz_localize("UTC"), ["1920-01-31", "1921-02-03"]),
        ([datetime.date(1920, 1, 31), "unknown"], ["31jan1920", "unknown"]),
        (["1/31/1920", "Feb 3, 1921"], ["31/01/1920", "03/02/1921"]),
        (["01/02/1920", "03/04/1920"], ["01/02/1920", "03/04/1920"]),
        (["10.20.30", "11.21.31"], ["10.20.30", "11.21.31"]),
    ],
)
def test_equal_values_match_across_dtypes(left, right):
    for tables in ((left, right), (right, left)):
        assert get_cells(merge_towns(*tables, 0), "match", "right_row") == [
            ("exact", 0),
            ("exact", 1),
        ]


@pytest.mark.parametrize(
    ("left", "right"),
    [("007", "7"), ("1.1", "1.10"), ("1.000", "1"), (2**60, 2**60 + 1), (100, "1e2"), (1.5, 15)],
)
def test_distinct_codes_do_not_match(left, right):
    measure = Levenshtein(ignore_punctuation=True, soundex=True)
    assert merge_towns([left], [right], 0, measure=measure)["source"].tolist() == ["left", "right"]


def test_codes_that_collide_as_numbers_are_compared_as_text():
    with pytest.warns(lc.LifecourseWarning, match="has both '007', '7'"):
        assert merge_towns(["007", "7"], [7], 0)["match"].tolist() == ["none", "exact"]


def test_ambiguous_dates_require_date_format():
    with pytest.raises(lc.InputError, match="row 1 of 'town' in the right table is ambiguous"):
        merge_towns(DATES[1:], ["03/02/1921"], 0)
    table = merge_towns(DATES[1:], ["03/02/1921", "04/02/1921"], 0, date_format="%d/%m/%Y")
    assert table["match"].tolist() == ["exact", "none"]
    assert table["town"].dt.day.tolist() == [3, 4]


def test_ambiguous_dates_with_different_padding_require_date_format():
    with pytest.raises(lc.InputError, match="is ambiguous"):
        merge_towns(["3/2/1921"], ["03/02/1921"], 0)


def test_day_numbers_match_dates_if_date_format_names_the_epoch():
    with pytest.raises(lc.InputError, match="numbers such as 7336.*date_format='excel'"):
        merge_towns(DATES[:1], [7336], 0)
    for number, origin in ((7336, "excel"), (-14580, "stata")):
        assert merge_towns([number], ["31.01.1920"], 0, date_format=origin)["match"].tolist() == [
            "exact"
        ]


def test_value_labels_match_names_and_their_codes_match_numbers(tmp_path):
    lc.write_table(pd.DataFrame({"town": pd.Categorical(["Jena", "Gera"])}), tmp_path / "t.dta")
    labelled = lc.read_table(tmp_path / "t.dta")
    for towns in (["Gera", "Jena"], [1, 2]):
        assert merge(labelled, {"town": towns}, on="town")["right_row"].tolist() == [1, 0]
    assert merge(labelled, labelled, on="town", missing=2)["match"][0] == "missing key"


def test_approximate_numeric_key_requires_digits_option():
    for tables in (([1920], ["1921", "unknown"]), (DATES, DATES)):
        with pytest.raises(lc.InputError, match="'town' holds numbers or dates"):
            merge_towns(*tables)
    assert merge_towns([99423], [99428], measure=Levenshtein(digits=True))["distance"].tolist() == [
        2
    ]


def test_merge_preserves_column_values_and_dtypes():
    left = pd.DataFrame(
        {"Town": ["Jena", "Ulm"], "year": 1920, "size": [2**60 + 1, 5], "source": ["a", "b"]},
        index=pd.Index([7, 9], name="id"),
    )
    right = pl.DataFrame(
        {"ort": ["Hof", "Jenna"], "year": ["1921", "1920"], "size": [True, False], "Town_right": 1}
    )
    original_left = left.copy()
    table = merge(left, right, on={"town": 1, "year": 0}, right_names={"town": "ort"})
    columns = ["Town", "year", "left_row", "id", "size_left", "source_left", "size_right"]
    assert get_cells(table, *columns, "Town_right", "Town_right_right") == [
        ("Jena", 1920, 7, 7, 2**60 + 1, "a", False, "Jenna", 1),
        ("Ulm", 1920, 9, 9, 5, "b", None, None, None),
        ("Hof", 1921, None, None, None, None, True, "Hof", 1),
    ]
    assert table["year"].dtype.kind == "i"
    pd.testing.assert_frame_equal(left, original_left)


def test_unmatched_right_keys_take_the_left_dtype_if_lossless():
    years = merge_towns(pd.array([1920], "int64[pyarrow]"), ["1921"], 0)["town"]
    assert (years.tolist(), years.dtype.kind) == ([1920, 1921], "i")
    assert merge_towns(DATES[:1], ["unknown"], 0)["town"].tolist() == ["1920-01-31", "unknown"]
    assert merge_towns([99423], ["99423", "01067"], 0)["town"].tolist() == ["99423", "01067"]


def test_key_may_have_a_reserved_name_or_be_an_index_level():
    table = pd.DataFrame({"source": ["Jena", "Ulm"], "rows": [1, 2], "x": 0})
    other = table.assign(source=["Jenna", "Hof"]).set_index(["source", "rows"])
    joined = merge(table, other, on={"source": 1, "rows": 0})
    assert get_cells(doubtful(joined), "source_left", "source_right", "rows") == [
        ("Jena", "Jenna", 1)
    ]


def test_cardinality_violation_names_the_duplicate_keys():
    duplicated = {"county": ["Ulm", "Jena", "Jena ", "Ulm", "Hof"], "year": [1, 2, 2, 1, 1]}
    unique = {"county": ["Ulm"], "year": [1]}
    on = {"county": 2, "year": 0}
    with pytest.raises(lc.InputError) as error:
        merge(duplicated, unique, on=on)
    assert "left table repeats 2 keys ('county | year'): 'Jena | 2', 'Ulm | 1'" in str(error.value)
    assert "'Jena | 2' is in rows 2, 3" in str(error.value)
    assert "'m:1'" in str(error.value)
    with pytest.raises(lc.InputError, match="is m:1, but the right table.*'1:m'"):
        merge(unique, duplicated, on=on, kind="m:1")
    with pytest.raises(lc.InputError, match=r"left table.*distinguishes them\.$"):
        merge(duplicated, duplicated, on=on, kind="1:m")


def test_keys_that_differ_only_in_case_cause_a_warning():
    with pytest.warns(lc.LifecourseWarning, match="1 key would match if letter case.*'WEIMAR'"):
        merge_towns(["WEIMAR", "Ulm"], ["Weimar", "Hof"])
    with pytest.warns(lc.LifecourseWarning, match="'WEIMAR'"):
        merge_towns(["WEIMAR", "Weimar"], ["Weimar"], kind="m:1")
    table = merge_towns(["WEIMAR"], ["Weimar"], measure=Levenshtein(ignore_case=True))
    assert get_cells(table, "match", "distance") == [("close", 0)]


def test_summary_bins_more_than_20_distinct_distances():
    names = [letter * (3 + length) for length, letter in enumerate("abcdefghijklmnopqrstuvwxyz")]
    table = merge_towns(
        [name + "!" for name in names], names, 0.3, measure=Levenshtein(normalize="longer")
    )
    counts = summary(table)["both"]["close"]
    assert counts.sum() == 26
    assert counts[0.1] == 3  # a tenth, an eleventh and a twelfth


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": {}}, "names no key"),
        ({"on": {"town": "2"}}, r"on\['town'\]='2' must be a number"),
        ({"on": "twon"}, "left table's key names 'twon'.*Did you mean 'town'"),
        ({"on": ["town", "Town"]}, "twice"),
        ({"on": "town", "kind": "m:m"}, "kind='m:m' is not known"),
        ({"on": "town", "right_names": {"town": "ort"}}, "right table's key names 'ort'"),
        ({"on": "town", "right_names": ["ort"]}, "right_names must be a mapping"),
        ({"on": "town", "measure": {"year": Levenshtein()}}, "keys are among 'town'"),
        ({"on": ["town", "state"], "measure": Levenshtein(soundex=True)}, "apply to every key"),
        ({"on": "town", "measure": "soundex"}, "measure must be Levenshtein"),
    ],
)
def test_invalid_argument_raises_error_that_names_it(options, message):
    with pytest.raises(lc.InputError, match=message):
        merge(*[{"town": ["Ulm"], "state": ["BW"]}] * 2, **options)


def test_empty_or_unmerged_table_raises_input_error():
    with pytest.raises(lc.InputError, match="On the right: The table is empty"):
        merge_towns(["Ulm"], [])
    for function in (summary, doubtful):
        with pytest.raises(lc.InputError, match="strings.merge returned"):
            function(pd.DataFrame({"town": ["Ulm"]}))


def test_unhashable_key_name_raises_input_error():
    with pytest.raises(lc.InputError, match="names of columns"):
        merge({"a": [1]}, {"a": [1]}, on=[["a"]])


def test_timestamps_match_with_or_without_seconds():
    timestamps = pd.to_datetime([f"2020-01-01 {at}" for at in ("10:00:00", "11:30:15", "12:00:01")])
    texts = ["2020-01-01 10:00", "2020-01-01T11:30:15", "2020-01-01 12:00"]
    matches = merge({"at": timestamps}, {"at": texts}, on="at")["match"]
    assert matches.tolist() == ["exact", "exact", "none", "none"]


def test_hints_name_parameters_as_structured_arguments():
    with pytest.raises(lc.InputError) as error:
        merge_towns(["Ulm", "Ulm"], ["Ulm"])
    assert error.value.hint.arguments == [Argument("kind", "m:1")]
    with pytest.raises(lc.InputError) as error:
        merge_towns([1920], [1921])
    assert error.value.hint.arguments == [Argument("digits", True)]
    with collect_warnings() as messages:
        merge_towns(["WEIMAR"], ["Weimar"])
    assert [message.arguments for message in messages] == [[Argument("ignore_case", True)]]


def test_merge_checks_output_memory_before_the_search(monkeypatch):
    monkeypatch.setattr("lifecourse._core.runtime.memory.get_available_bytes", lambda: 1e8)
    left = pd.DataFrame({"town": ["Ulm", "Jenna"] * 25_000})
    right = pd.DataFrame({"town": ["Ulm", "Jena"], "note": pd.Categorical(["a" * 9999, "b"])})
    assert len(merge(left, right, on={"town": 1}, kind="m:1")) == 50_000  # categories are shared
    monkeypatch.setattr(
        "lifecourse.strings._linkage.matching.find_nearest_pairs",
        lambda *_: pytest.fail("The search started."),
    )
    wide_right = right.join(pd.DataFrame(np.zeros((2, 500))))
    with pytest.raises(lc.LimitError, match="joined table of 50,000 rows"):
        merge(left, wide_right, on={"town": 1}, kind="m:1")


def test_merge_checks_output_memory_again_after_matching(monkeypatch):
    monkeypatch.setattr("lifecourse._core.runtime.memory.get_available_bytes", lambda: 4e7)
    left = pd.DataFrame(np.zeros((3000, 500))).assign(id=range(3000))
    assert len(merge(left, left, on="id")) == 3000
    with pytest.raises(lc.LimitError, match="joined table of 6,000 rows"):
        merge(left, left.assign(id=range(3000, 6000)), on="id")
