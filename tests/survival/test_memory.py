"""Each step checks its true peak memory before it allocates, and names a remedy that applies."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse import survival
from lifecourse._core.runtime import memory

ROW_COUNT = 6000
CATEGORY_COUNT = 60
ROLES = {"stop": "time", "event": "event"}
FEWER_TERMS = "Merge categories or use fewer terms"
parametrize_designs = pytest.mark.parametrize(
    "design", [{}, {"weights": "w"}, {"cluster": "pair"}], ids=["unweighted", "weights", "clusters"]
)


def simulate_table(row_count=ROW_COUNT, category_count=CATEGORY_COUNT, *, is_tied=True):
    generator = np.random.default_rng(0)
    rows = np.arange(row_count)
    times = generator.exponential(3, row_count)
    return pd.DataFrame(
        {
            "time": np.ceil(times).clip(1, 6) if is_tied else times,
            "event": generator.random(row_count) < 0.9,
            "category": pd.Categorical(generator.permutation(rows) % category_count),
            "stratum": rows % 4,
            "pair": rows // 2,
            "w": generator.uniform(1, 2, row_count),
        }
    )


def trace_peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def set_budget(monkeypatch):
    """Return a function that limits the memory that tracemalloc traces to a number of bytes."""
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)

    def set_bytes(budget):
        monkeypatch.setattr(
            memory, "get_available_bytes", lambda: budget - tracemalloc.get_traced_memory()[0]
        )

    return set_bytes


def assert_checks_peak(call, set_budget, hint, max_fraction_before_error=0.1):
    """Below its peak, `call` must raise before it allocates much; at twice that, it must run."""
    call()  # compile the kernels and import the lazy modules
    peak_bytes = trace_peak_bytes(call)

    def expect_error():
        with pytest.raises(lc.LimitError, match=hint):
            call()

    set_budget(0.99 * peak_bytes)
    assert trace_peak_bytes(expect_error) < max_fraction_before_error * peak_bytes
    set_budget(2 * peak_bytes)
    assert trace_peak_bytes(call) < 1.1 * peak_bytes


@parametrize_designs
@pytest.mark.parametrize("strata", [None, "stratum"])
@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize("step", ["fit", "proportional_hazards", "predict"])
def test_cox_checks_peak(set_budget, step, is_tied, strata, design):
    table = simulate_table(is_tied=is_tied)

    def fit():
        return survival.cox(table, "category", strata=strata, **ROLES, **design)

    model = fit()
    calls = {
        "fit": fit,
        "proportional_hazards": lambda: survival.proportional_hazards(model),
        "predict": lambda: model.predict({"category": 1, "stratum": 3}),
    }
    assert_checks_peak(calls[step], set_budget, FEWER_TERMS)


@parametrize_designs
@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (survival.parametric, {}),
        (survival.discrete_time, {}),
        (survival.discrete_time, {"frailty": "pair"}),
    ],
    ids=["parametric", "discrete_time", "frailty"],
)
def test_other_models_check_peak(set_budget, fit, options, design):
    table = simulate_table()
    assert_checks_peak(
        lambda: fit(table, "category", **ROLES, **options, **design), set_budget, FEWER_TERMS
    )


def test_parametric_prediction_checks_peak(set_budget):
    model = survival.parametric(simulate_table(), "category", **ROLES)
    assert_checks_peak(lambda: model.predict({"category": 1}), set_budget, FEWER_TERMS)


@pytest.mark.parametrize("fit", [survival.cox, survival.discrete_time])
def test_likelihood_ratio_checks_peak(set_budget, fit):
    table = simulate_table()
    reduced = fit(table, "w", **ROLES)
    full = fit(table, "w + category", **ROLES)
    assert_checks_peak(lambda: survival.likelihood_ratio(reduced, full), set_budget, "Wald tests")


def test_robust_errors_of_many_periods_are_checked_before_the_fit(set_budget):
    table = simulate_table().assign(time=np.arange(ROW_COUNT) % 200 + 1)
    assert_checks_peak(
        lambda: survival.discrete_time(table, "stratum", weights="w", **ROLES),
        set_budget,
        "Use longer periods, or baseline='constant'",
    )


def test_many_profiles_are_checked_in_their_stratum(set_budget):
    table = simulate_table(is_tied=False).assign(stratum=np.arange(ROW_COUNT) > 10)
    model = survival.cox(table, "w", strata="stratum", **ROLES)
    profiles = {"w": np.linspace(1, 2, 50), "stratum": True}
    assert_checks_peak(lambda: model.predict(profiles), set_budget, "Pass fewer profiles")


@pytest.mark.parametrize("fit", [survival.cox, survival.parametric, survival.discrete_time])
@pytest.mark.parametrize("terms", ["category", "C(code) + w"])
def test_300_categories_raise_before_the_matrix_is_built(set_budget, fit, terms):
    table = simulate_table(50_000, 300)
    table["code"] = table["category"].cat.codes
    matrix_bytes = 8 * 50_000 * 299
    set_budget(3 * matrix_bytes)

    def expect_error():
        with pytest.raises(lc.LimitError, match=f"columns and 50,000 rows.*{FEWER_TERMS}"):
            fit(table, terms, **ROLES)

    expect_error()
    assert trace_peak_bytes(expect_error) < 0.1 * matrix_bytes


@pytest.mark.parametrize("extra_column_count", [0, 40])
@pytest.mark.parametrize(
    ("split", "hint"),
    [
        (survival.person_periods, "Use longer periods"),
        (lambda data: survival.split_episodes(data, np.arange(1, 60) / 10), "Pass fewer times"),
        (
            lambda data: survival.split_episodes(
                data, {f"after_{k}": data.stop / k for k in range(2, 9)}
            ),
            "Name fewer changes",
        ),
    ],
    ids=["periods", "cuts", "changes"],
)
def test_splitting_checks_peak(set_budget, split, hint, extra_column_count):
    table = simulate_table().assign(**{f"x{k}": 0.5 for k in range(extra_column_count)})
    data = survival.read_histories(table, **ROLES)
    assert_checks_peak(lambda: split(data), set_budget, hint)


def test_splitting_counts_the_characters_of_arrow_strings(set_budget):
    pytest.importorskip("pyarrow")
    data = survival.read_histories(simulate_table(), **ROLES)
    comments = pd.array(["x" * 2000] * ROW_COUNT, "string[pyarrow]")
    set_budget(20e6)
    assert len(survival.person_periods(data)) > 10_000
    with pytest.raises(lc.LimitError, match="drop the columns that are not needed"):
        survival.person_periods(data.with_covariates({"comment": comments}))
