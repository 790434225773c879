import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein as RapidfuzzLevenshtein

import lifecourse as lc
from lifecourse.strings import Levenshtein, _candidate_index, distance, distances, nearest
from lifecourse.strings._normalization import encode_soundex
from tests.naive import strings as naive

MEASURES = st.builds(
    Levenshtein,
    indel=st.sampled_from([1, 0.1, 2]),
    substitution=st.sampled_from([2, 1, 1.5, 0.3, 5]),
    normalize=st.sampled_from([None, None, "longer", "longest", "max_distance"]),
    ignore_case=st.booleans(),
)
NAMES = st.lists(st.text("abcAé\U00020bb7", min_size=1, max_size=8), min_size=1, max_size=20)
LIMITS = st.sampled_from([0, 0.3, 0.5, 1, 2, 3.5, 6, 1e300])


def get_neighbors(table):
    distances = [None if np.isnan(d) else d for d in table["distance"]]
    return list(zip(map(list, table["nearest"]), distances, strict=True))


def compute_expected_neighbors(*arguments):
    return [(names, d if d is None else float(d)) for names, d in naive.find_nearest(*arguments)]


def test_nearest_reproduces_kohler_2016():
    """The slide on sqstrnn in Kohler (2016), with max(3)."""
    names = "Achim Adalbert Adolf Adolph Aenne Albert Anne Jochim Ludolf Rolf Rudolf Wolf".split()  # noqa: SIM905
    result = dict(zip(names, get_neighbors(nearest(names, max_distance=3)), strict=True))
    assert result["Adolf"] == (["Adolph", "Ludolf", "Rolf", "Rudolf", "Wolf"], 3)
    assert result["Achim"] == (["Jochim"], 3)
    assert result["Adalbert"] == (["Albert"], 2)
    assert result["Adolph"] == (["Adolf"], 3)
    assert result["Aenne"] == (["Anne"], 1)
    assert result["Rudolf"] == (["Ludolf", "Rolf"], 2)  # not Adolf, though it is within 3
    assert nearest(names)["ties"].sum() == 2


@pytest.mark.parametrize(
    ("first", "second", "options", "expected"),
    [
        ("regression", "progression", {}, 3),
        ("Weimar, Land", "Weimar", {}, 6),
        ("Weimar, Land", "Weimar", {"substitution": 1}, 6),
        ("Schwedt Oder, Stadtkreis", "Schwedt/ Oder, Stadt", {}, 6),
        ("k Angermuende", "Angermünde", {}, 5),
        ("k Angermuende", "Angermünde", {"substitution": 1}, 4),
        ("k Angermuende", "Angermünde", {"count": "bytes"}, 6),
        ("kitten", "sitting", {"substitution": 1.5}, 4),  # R's adist
        ("kitten", "sitting", {"indel": 0.1, "substitution": 0.1}, 0.3),
        ("kitten", "sitting", {"normalize": "longer"}, 5 / 7),
        ("kitten", "sitting", {"normalize": "max_distance"}, 5 / 13),
        ("", "", {"normalize": "longer"}, 0),
        (unicodedata.normalize("NFD", "Köln"), "Köln", {}, 0),
        (unicodedata.normalize("NFD", "Köln"), "Kln", {}, 1),
        (" Bad \u00a0Tölz\u200b\t", "Bad Tölz", {}, 0),
        ("Ulm", "ULM", {}, 4),
        ("Gießen İzmir", "GIESSEN izmir", {"ignore_case": True}, 0),
        ("Łódź Tromsø", "Lodz Tromso", {"ignore_accents": True}, 0),
        ("किला", "कला", {"ignore_accents": True, "ignore_punctuation": True}, 1),
        ("St. John's - East_", "St Johns East", {"ignore_punctuation": True}, 0),
        ("Köln", "Kln", {"ignore_punctuation": True}, 1),
        ("-1.5", "15", {"ignore_punctuation": True}, 2),
        ("Robert", "RUPERT", {"soundex": True}, 0),
        ("1920", "1921", {"soundex": True}, 2),
        ("Омск", "Орск", {"soundex": True}, 2),
    ],
)
def test_distance_equals_reference_values(first, second, options, expected):
    measure = Levenshtein(**options)
    assert distance(first, second, measure=measure) == expected
    assert distance(second, first, measure=measure) == expected


def test_soundex_encodes_each_word():
    codes = encode_soundex("Ashcraft Tymczak-Pfister, O'Brien Łódź 12")
    assert codes == "A261 T522 P236 O165 L320 12"


@given(NAMES, NAMES, MEASURES)
def test_distance_matrix_equals_naive_implementation(values, others, measure):
    table = distances(values, to=others, measure=measure)
    assert (list(table.index), list(table.columns)) == (sorted({*values}), sorted({*others}))
    longest = max(map(len, values + others))
    assert table.to_numpy().tolist() == [
        [float(naive.compute_distance(a, b, measure, longest)) for b in table.columns]
        for a in table.index
    ]


@pytest.mark.parametrize("substitution", [1, 2, 3])
@pytest.mark.parametrize(
    ("name_count", "length", "alphabet_size"),
    [(1500, 9, 5), (700, 32, 3), (300, 20, 900), (60, 300, 4)],
)
def test_large_distance_matrix_equals_rapidfuzz(name_count, length, alphabet_size, substitution):
    """Covers several blocks and tiles, and lengths on both sides of the 32 bits of a lane."""
    values = generate_similar_names(name_count, length, alphabet_size, 1)
    others = generate_similar_names(300, min(length, 31), alphabet_size, 2)
    measure = Levenshtein(substitution=substitution)
    scoring = {
        "scorer": RapidfuzzLevenshtein.distance,
        "scorer_kwargs": {"weights": (1, 1, substitution)},
    }
    for to in (None, others):
        table = distances(values, to=to, measure=measure, threads=3)
        expected = process.cdist(table.index.tolist(), table.columns.tolist(), **scoring)
        np.testing.assert_array_equal(table, expected)


@pytest.mark.parametrize(
    "make_column", [list, np.array, lambda names: pd.Series(names, dtype=object)]
)
def test_lone_surrogate_raises_input_error(make_column):
    names = ["Muller", b"M\xfcller".decode(errors="surrogateescape")]
    table = pd.DataFrame({"name": names}, dtype=object)
    for call in (
        lambda: nearest(make_column(names)),
        lambda: distances(["Miller"], to=make_column(names)),
        lambda: distance(*names),
        lambda: lc.strings.merge(table[:1], table, on={"name": 2}),
    ):
        with pytest.raises(lc.InputError, match=r"holds 'M\\udcfcller', .* wrong encoding"):
            call()


def test_distance_matrix_warns_about_missing_values_and_can_be_clustered():
    with pytest.warns(lc.LifecourseWarning, match="Left out 2 missing values"):
        table = distances(["Halle", None, "Hall", "Cottbus", "Kottbus", " "])
    labels = lc.cluster.hierarchical(lc.Distances.from_matrix(table)).cut(2).labels
    assert labels["Halle"] == labels["Hall"] != labels["Cottbus"] == labels["Kottbus"]


@pytest.mark.parametrize("sort_cost", [0, 1e9], ids=["segmented", "full scan"])
@settings(max_examples=120)
@given(NAMES, st.none() | NAMES, LIMITS, MEASURES)
def test_nearest_equals_brute_force(monkeypatch, sort_cost, values, among, limit, measure):
    monkeypatch.setattr(_candidate_index, "_SORT_COST_PER_NAME", sort_cost)
    table = nearest(values, max_distance=limit, among=among, measure=measure)
    assert get_neighbors(table) == compute_expected_neighbors(values, limit, measure, among)
    assert table["ties"].tolist() == list(map(len, table["nearest"]))


def generate_similar_names(name_count, length, alphabet_size, seed):
    """Return clusters of names that are connected by a few random edits."""
    generator = np.random.default_rng(seed)
    alphabet = [chr(0x4E00 + offset) for offset in range(alphabet_size)]
    names = ["".join(generator.choice(alphabet, length)) for _ in range(name_count // 20)]
    while len(names) < name_count:
        name = names[generator.integers(len(names))]
        position, deletion_count, insertion_count = generator.integers([len(name), 5, 5])
        insertion = "".join(generator.choice(alphabet, insertion_count))
        names.append(name[:position] + insertion + name[position + deletion_count :] or name)
    return names


@pytest.mark.parametrize(
    ("name_count", "length", "alphabet_size", "substitution", "limit"),
    [
        (4000, 10, 12, 2, 2),
        (3000, 8, 3, 1, 3),
        (800, 12, 600, 2, 7),
        (400, 64, 4, 2, 9),
        (300, 150, 2, 1, 12),
        (60, 985, 20, 2, 5),
    ],
)
def test_nearest_equals_rapidfuzz_for_many_or_long_names(
    name_count, length, alphabet_size, substitution, limit
):
    values = sorted(
        {
            name[:1000]
            for name in generate_similar_names(name_count, length, alphabet_size, seed=name_count)
        }
    )
    weights = {"weights": (1, 1, substitution)}
    matrix = process.cdist(
        values, values, scorer=RapidfuzzLevenshtein.distance, scorer_kwargs=weights
    )
    np.fill_diagonal(matrix, 9999)
    table = nearest(values, max_distance=limit, measure=Levenshtein(substitution=substitution))
    assert get_neighbors(table) == [
        ([values[j] for j in np.flatnonzero(row == minimum)], minimum)
        if minimum <= limit
        else ([], None)
        for row, minimum in zip(matrix, matrix.min(axis=1), strict=True)
    ]


def test_nearest_returns_ties_that_span_several_batches():
    values = [f"x{chr(0x4E00 + number)}" for number in range(400)]
    assert (nearest(values, max_distance=2)["ties"] == 399).all()


def test_nearest_is_invariant_to_row_order_and_thread_count(monkeypatch):
    monkeypatch.setattr(_candidate_index, "_COST_PER_TASK", 20_000)
    values = pd.Series(generate_similar_names(2000, 9, 8, seed=1))
    permuted_result = nearest(values.sample(frac=1, random_state=0), max_distance=4, threads=3)
    pd.testing.assert_frame_equal(
        permuted_result.sort_index(), nearest(values, max_distance=4, threads=1)
    )


def test_nearest_excludes_missing_values_and_duplicates():
    values = pd.Series(["Au", "Au ", None, "", "NA", "A", "-9"], index=list("tuvwxyz"))
    table = nearest(values, max_distance=5, missing=-9)
    assert table["value"].equals(values.rename("value"))
    assert table["nearest"].tolist() == [("A",), ("A",), (), (), (), ("Au",), ()]
    assert nearest(values, not_missing="NA").loc["x", "nearest"] == ("A",)
    assert nearest([]).empty
    assert nearest([None], among=["Au"])["ties"].tolist() == [0]
    punctuation_table = nearest(["?", "-"], measure=Levenshtein(ignore_punctuation=True))
    assert punctuation_table["ties"].tolist() == [0, 0]


@pytest.mark.parametrize(
    "make_column", [np.array, pd.Categorical, pd.Index, pl.Series, pa.array, iter]
)
def test_nearest_accepts_any_column_type(make_column):
    assert nearest(make_column(["Hall", "Halle"]))["nearest"].tolist() == [("Halle",), ("Hall",)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nearest("Halle"), "values must be a list of names or one column"),
        (lambda: nearest(pd.DataFrame({"a": ["x"]})), "not a DataFrame"),
        (lambda: nearest([["a"], ["b"]]), "holds lists"),
        (lambda: nearest(["a"], max_distance=-1), "max_distance=-1"),
        (lambda: nearest(["a"], threads=0), "threads=0"),
        (lambda: nearest(["a"], measure=lc.measures.LCS()), "measure must be Levenshtein"),
        (lambda: nearest(["a" * 1001]), "1,001 characters"),
        (lambda: distance("a", None), "second must be text"),
        (lambda: Levenshtein(indel=0), "indel=0"),
        (lambda: Levenshtein(substitution=1e-9), "from 0.0001"),
        (lambda: Levenshtein(normalize="long"), "Did you mean 'longer'"),
        (lambda: Levenshtein(ignore_case="no"), "True or False"),
    ],
)
def test_invalid_argument_raises_error_that_names_it(call, message):
    with pytest.raises(lc.LifecourseError, match=message):
        call()


def test_matrix_or_ties_beyond_memory_budget_raise_limit_error(monkeypatch):
    monkeypatch.setattr("lifecourse._core.runtime.memory.get_available_bytes", lambda: 1e8)
    values = [f"x{chr(0x4E00 + number)}" for number in range(5000)]
    with pytest.raises(lc.LimitError, match="strings.nearest"):
        distances(values)
    with pytest.raises(lc.LimitError, match="equally near names"):
        nearest(values, max_distance=2)


def test_nearest_checks_memory_before_it_builds_the_index(monkeypatch):
    monkeypatch.setattr("lifecourse._core.runtime.memory.get_available_bytes", lambda: 1e7)
    monkeypatch.setattr(
        "lifecourse.strings._nearest_search.encode_names",
        lambda *_: pytest.fail("The index was built."),
    )
    with pytest.raises(lc.LimitError, match="Indexing 4,000 distinct names"):
        nearest([f"{number:x>900}" for number in range(4000)])
    with pytest.raises(lc.LimitError, match="neighbours of 1,000,000 values"):
        nearest(pd.Series(pd.Categorical.from_codes(np.arange(10**6) % 2, ["Hall", "Halle"])))
