import pickle

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse._stats.formula import get_term_variables
from lifecourse._stats.model_matrix import build_model_matrix, find_complete_rows

ROW_COUNT = 60
X, Z = np.random.default_rng(0).uniform(1, 9, (2, ROW_COUNT))
GROUP = np.tile([1, 2, 3], ROW_COUNT // 3)
UNUSUAL_NAMES = ["class", "in", "None", "C", "log", "np", "N.Eastern", "größe", "a b", "1", 1, 2019]


def build(columns, terms):
    table = pd.DataFrame(columns)
    return build_model_matrix(table, terms, np.ones(len(table), bool))


@pytest.mark.parametrize("name", [*UNUSUAL_NAMES, "a-b", "x + z", "f(x)", "a~b", "_v0_", "it's"])
def test_any_column_name_works_in_backticks(name):
    matrix = build({"x": X, name: Z}, f"x * `{name}` + log(`{name}`)")
    np.testing.assert_array_equal(matrix.values, np.column_stack([X, Z, np.log(Z), X * Z]))
    assert matrix.specification.column_names[:2] == ["x", str(name)]
    assert matrix.specification.column_names[3] == f"x:{name}"


@pytest.mark.parametrize("name", [*UNUSUAL_NAMES[:9], "age-group", "1st wave"])
def test_column_name_without_operators_needs_no_backticks(name):
    matrix = build({"x": X, name: GROUP}, f"x + C({name})")
    np.testing.assert_array_equal(matrix.values, np.column_stack([X, GROUP == 2, GROUP == 3]))
    assert matrix.specification.is_categorical(name)
    assert not matrix.specification.is_categorical("x")


@pytest.mark.parametrize("name", ["age-group", "x + z", "income (EUR)", "__import__('os')"])
def test_exact_column_name_is_not_parsed(name):
    matrix = build({"age": X, "group": GROUP, "x": X, name: Z}, name)
    np.testing.assert_array_equal(matrix.values[:, 0], Z)
    assert matrix.specification.column_names == [name]


def test_hyphenated_name_is_a_term_but_a_subtraction_in_python():
    matrix = build({"age": X, "group": GROUP, "age-group": Z}, "age-group + I(age-group)")
    np.testing.assert_array_equal(matrix.values, np.column_stack([Z, X - GROUP]))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("sqrt(x)", np.sqrt(X)),
        ("ln(x)", np.log(X)),
        ("abs(x - 5)", np.abs(X - 5)),
        ("floor(x)", np.floor(X)),
        ("pmin(x, 5)", np.minimum(X, 5)),
        ("ifelse(x > 5, 1, 0)", X > 5),
        ("np.sin(x * np.pi)", np.sin(X * np.pi)),
        ("I(x.clip(upper=5))", np.minimum(X, 5)),
        ("center(x)", X - X.mean()),
        ("Q('x')", X),
    ],
)
def test_functions_are_evaluated_also_on_new_rows(term, expected):
    matrix = build({"x": X, "upper": Z}, term)
    np.testing.assert_allclose(matrix.values[:, 0], expected)
    specification = pickle.loads(pickle.dumps(matrix.specification))
    np.testing.assert_allclose(
        specification.build_columns(matrix.variables[:3])[:, 0], expected[:3]
    )


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("x + log(zz)", "'zz' is not a covariate. Did you mean 'z'"),
        ("x + `2`", "'2' is not a covariate"),
        ("x + scale", "'scale' is not a covariate"),
        ("cube(z)", r"Cannot evaluate the formula 'cube\(z\)'.*cube\(z\)"),
        ("lag(x)", "row order"),
        ("1", "names no covariate"),
    ],
)
def test_invalid_formula_error_names_the_cause(terms, message):
    with pytest.raises(lc.InputError, match=message):
        build({"x": X, "z": Z}, terms)


def test_complete_rows_cover_variables_inside_functions():
    table = pd.DataFrame({"x": [1, np.nan, 3, 4], "z": [1, 2, np.nan, 4], "unused": np.nan})
    assert get_term_variables(table, "center(z) + x") == ["x", "z"]
    assert find_complete_rows(table, "center(z) + x").tolist() == [True, False, False, True]


@pytest.mark.parametrize("terms", ["a", "x + a", ["a"], "C(code)"])
def test_memory_is_checked_before_the_matrix_is_built(terms, monkeypatch):
    monkeypatch.setattr(np, "column_stack", None)
    monkeypatch.setattr("formulaic.SimpleFormula.get_model_matrix", None)
    code = np.arange(200_000) % 300
    columns = {"a": pd.Categorical(code), "code": code, "x": np.arange(200_000)}
    with lc.memory_budget("1 GB"), pytest.raises(lc.LimitError, match="columns.*Merge categories"):
        build(columns, terms)


def test_interaction_over_the_column_limit_is_rejected_before_it_is_built(monkeypatch):
    monkeypatch.setattr("formulaic.SimpleFormula.get_model_matrix", None)
    rows = np.arange(100_000)
    with pytest.raises(lc.InputError, match="89,999 columns"):
        build({"a": rows % 300, "b": rows // 300 % 300}, "C(a) * C(b)")
