"""String neighbours and record linkage, beside rapidfuzz's comparison of all pairs."""

import time
from functools import partial

import numpy as np
import pandas as pd
from harness import BENCHMARK_DIRECTORY, THREADS, measure_time, run_with_peak_memory
from rapidfuzz import process
from rapidfuzz.distance import Indel, Levenshtein

import lifecourse as lc

ONSETS = "b br ch d f g gr h j k kl l m n p r s sch st t v w z".split()  # noqa: SIM905
VOWELS = "a e i o u ei ie au ö ü".split()  # noqa: SIM905
CODAS = ["", "", "n", "r", "l", "s", "t", "ck", "nd", "rt", "ll", "tz"]
ENDINGS = ["", "", "", "er", "er", "mann", "berg", "son", "ski", "feld", "ing"]
LETTERS = "eeeaannirrsstlhodumcgbk"

MERGE_SCRIPT = """
import warnings
import linkage, lifecourse as lc
warnings.simplefilter("ignore")
left, right = linkage.simulate_name_lists(100_000)
lc.strings.merge({"name": left}, {"name": right}, on={"name": 2})
"""


def sample_skewed(generator, choices, count):
    """A few choices are common and most are rare, as names are."""
    frequencies = 1 / (np.arange(len(choices)) + 5)
    return generator.choice(np.array(choices, object), count, p=frequencies / frequencies.sum())


def generate_names(generator, count, syllables, endings):
    syllable_columns = [
        sample_skewed(generator, choices, count) for choices in (ONSETS, VOWELS, CODAS) * syllables
    ]
    return [
        word.capitalize()
        for word in np.sum(syllable_columns, axis=0) + sample_skewed(generator, endings, count)
    ]


def add_typos(generator, name):
    for _ in range(generator.choice([1, 1, 2, 3])):
        position, letter = generator.integers(1, len(name)), generator.choice(list(LETTERS))
        dropped, added = [(1, ""), (0, letter), (1, letter)][generator.integers(3)]
        name = name[:position] + added + name[position + dropped :]
    return " ".join(name.split())


def simulate_name_lists(count, seed=0):
    """Two lists of distinct made-up names: 40% the same, 40% mistyped and 20% other people."""
    generator = np.random.default_rng(seed)
    first_names = generate_names(generator, 600, 2, ["", "a", "e"])
    family_names = generate_names(generator, count // 10, 1, ENDINGS) + generate_names(
        generator, count // 3, 2, ENDINGS
    )
    names = (
        sample_skewed(generator, first_names, 3 * count)
        + " "
        + sample_skewed(generator, family_names, 3 * count)
    )
    names = generator.permutation(pd.unique(names)).tolist()
    exact_stop, mistyped_stop = int(0.4 * count), int(0.8 * count)
    left = (
        names[:exact_stop]
        + [add_typos(generator, name) for name in names[exact_stop:mistyped_stop]]
        + names[count:]
    )
    return generator.permutation(list(dict.fromkeys(left))[:count]).tolist(), names[:count]


def find_nearest_with_cdist(left, right, scorer, limit):
    """Each name's nearest and their distance. Only the time inside cdist is counted."""
    matches = []
    elapsed = 0
    for first in range(0, len(left), 2000):  # the whole matrix would take 10 GB
        start = time.perf_counter()
        matrix = process.cdist(
            left[first : first + 2000],
            right,
            scorer=scorer.distance,
            score_cutoff=limit,
            dtype=np.uint8,
            workers=THREADS,
        )
        elapsed += time.perf_counter() - start
        for row, min_distance in zip(matrix, matrix.min(axis=1).tolist(), strict=True):
            names = (
                sorted(right[j] for j in np.flatnonzero(row == min_distance))
                if min_distance <= limit
                else []
            )
            matches.append((tuple(names), min_distance if names else -1))
    return matches, elapsed


def compare_with_rapidfuzz(bench, job, left, right, *, limit, substitution):
    options = {"measure": lc.strings.Levenshtein(substitution=substitution), "threads": THREADS}
    expected, peer_time = find_nearest_with_cdist(
        left, right, Indel if substitution == 2 else Levenshtein, limit
    )

    table, our_time = measure_time(
        lambda: lc.strings.nearest(left, among=right, max_distance=limit, **options)
    )
    equal = expected == list(zip(table["nearest"], table["distance"].fillna(-1), strict=True))
    bench.report_ratio(f"Nearest, {job}", our_time, "rapidfuzz", peer_time, 2, equal=equal)

    tables = pd.DataFrame({"name": left}), pd.DataFrame({"name": right})
    table, our_time = measure_time(
        lambda: lc.strings.merge(*tables, on={"name": limit}, kind="m:1", **options)
    )
    matched = table[: len(left)].fillna({"name_right": "", "distance": -1})
    equal = [
        (names[0] if len(names) == 1 else "", min_distance) for names, min_distance in expected
    ] == list(zip(matched["name_right"], matched["distance"], strict=True))
    bench.report_ratio(f"Join, {job}", our_time, "rapidfuzz", peer_time, 2, equal=equal)


def compare_distance_matrix(bench, names, scorer, substitution):
    """Beside cdist for the same table of floats, and for its quickest, which holds bytes."""
    measure = lc.strings.Levenshtein(substitution=substitution)
    table, our_time = measure_time(
        lambda: lc.strings.distances(names, measure=measure, threads=THREADS)
    )
    ordered = sorted(names)
    job = f"All distances among {len(names):,}, substitution {substitution}"
    for peer, dtype, target in (("rapidfuzz", np.float64, 2), ("rapidfuzz, as bytes", np.uint8, 0)):
        options = {"scorer": scorer.distance, "dtype": dtype, "workers": THREADS}
        matrix, peer_time = measure_time(partial(process.cdist, ordered, ordered, **options))
        bench.report_ratio(
            job, our_time, peer, peer_time, target, equal=np.array_equal(table, matrix)
        )


def benchmark_linkage(bench):
    bench.print_heading("Linking names to a list of 100,000")
    left, right = simulate_name_lists(100_000)
    compare_with_rapidfuzz(bench, "100,000 within 2", left, right, limit=2, substitution=2)
    compare_with_rapidfuzz(
        bench, "20,000 within 2, substitution 1", left[:20_000], right, limit=2, substitution=1
    )
    compare_with_rapidfuzz(bench, "20,000 within 6", left[:20_000], right, limit=6, substitution=2)
    compare_distance_matrix(bench, right[:8000], Indel, substitution=2)
    compare_distance_matrix(bench, right[:8000], Levenshtein, substitution=1)
    _, peak = run_with_peak_memory(MERGE_SCRIPT, cwd=BENCHMARK_DIRECTORY)
    bench.report_check(
        f"A process that joins 100,000 peaks at {peak / 1e9:.2f} GB; the limit is 1.", peak < 1e9
    )
