"""Build the model matrix of a table and terms, on the complete cases."""

import math
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value, format_values, suggest_choice
from lifecourse._core.labels import factorize_sorted, format_label
from lifecourse._core.messages import IdentifyingText
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import BoolArray, FloatArray
from lifecourse._parsing.categories import normalize_groups
from lifecourse._sample.people import People
from lifecourse._stats.formula import (
    FUNCTIONS,
    Formula,
    Terms,
    get_term_variables,
    get_variable_names,
    parse_terms,
)
from lifecourse._stats.variables import (
    MAX_MODEL_COLUMNS,
    to_model_variable,
    validate_not_numeric_text,
    validate_not_temporal,
)

# The matrix, its centred copy, and two in the QR decomposition.
_MATRIX_COPY_COUNT = 4


@dataclass(frozen=True, eq=False)
class ModelSpecification:
    """How variables become a model's columns, without the intercept. It holds no rows.

    Attributes
    ----------
    template
        A table of 0 rows with the variables' dtypes, including their categories.
    term_indices
        The column indices of each term.
    formula, formulaic_spec
        For a formula, itself and formulaic's fitted `ModelSpec`; None for a list of names.
    """

    template: pd.DataFrame
    column_names: list[str] = field(default_factory=list)
    term_indices: dict[str, list[int]] = field(default_factory=dict)
    formula: Formula | None = None
    formulaic_spec: Any = None

    def build_columns(self, variables: pd.DataFrame) -> FloatArray:
        """Return the model's columns for `variables`, which has the dtypes of `template`."""
        if self.formula is not None:
            table = self.formula.rename_to_placeholders(variables)
            with np.errstate(all="ignore"):
                matrix = self.formulaic_spec.get_model_matrix(table, context=FUNCTIONS)
            return np.asarray(matrix, float)[:, 1:]
        blocks = [np.zeros((len(variables), 0))]
        for name in self.template.columns:
            column = variables[name]
            if column.dtype == "category":
                level_codes = np.arange(1, len(column.cat.categories))
                blocks.append(column.cat.codes.to_numpy()[:, None] == level_codes)
            else:
                blocks.append(column.to_numpy())
        return np.column_stack(blocks)

    def is_categorical(self, name: Hashable) -> bool:
        """Return whether the variable `name` has categories, by its dtype or through `C()`."""
        is_wrapped = self.formula is not None and name in self.formula.categorical_variables
        return is_wrapped or self.template[name].dtype == "category"


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """A model's columns for the complete cases.

    Attributes
    ----------
    row_mask
        Which rows of the table are used.
    variables, values
        The variables and the model's columns in those rows.
    """

    specification: ModelSpecification
    row_mask: BoolArray
    variables: pd.DataFrame
    values: FloatArray

    @classmethod
    def from_no_terms(cls, table: pd.DataFrame) -> Self:
        """Return the matrix with 0 columns of a model that has only a baseline."""
        specification = ModelSpecification(pd.DataFrame())
        return cls(specification, np.ones(len(table), bool), table[[]], np.zeros((len(table), 0)))


def find_complete_rows(table: pd.DataFrame, terms: Terms) -> BoolArray:
    """Return which rows of `table` have a value for every variable that `terms` use."""
    return _select_variables(table, parse_terms(table, terms))[1]


def build_model_matrix(
    table: pd.DataFrame,
    terms: Terms,
    candidate_mask: BoolArray,
    format_rows: Callable[[BoolArray], str] | None = None,
    estimate_fit_bytes: Callable[[int], float] | None = None,
) -> ModelMatrix:
    """Return the model matrix of the complete cases among the rows in `candidate_mask`.

    `format_rows` names some of the complete cases in an error; by default, the index holds ids.
    `estimate_fit_bytes` gives the peak memory of the fit for a number of columns, which is checked
    before the matrix is built.
    """
    parsed_terms = parse_terms(table, terms)
    formula = parsed_terms if isinstance(parsed_terms, Formula) else None
    table, is_complete = _select_variables(table, parsed_terms)
    for name, level in formula.reference_levels.items() if formula else ():
        table[name] = _set_reference_level(table[name], level)
    row_mask = candidate_mask & is_complete
    if not row_mask.any():
        raise InputError(
            f"No row has a value for all of {format_values(table.columns)}.",
            hint="Use fewer variables.",
        )
    table = table[row_mask]
    for name, column in table.items():
        if formula is None or name not in formula.categorical_variables:
            validate_not_temporal(column)
            validate_not_numeric_text(column)
    variables = pd.DataFrame({name: to_model_variable(column) for name, column in table.items()})

    _validate_shape(len(variables), _count_columns(variables, formula), estimate_fit_bytes)
    if formula is None:
        specification = _specify_variable_list(variables)
        values = specification.build_columns(variables)
    else:
        specification, values = _evaluate_formula(variables, formula)
        _validate_shape(len(values), values.shape[1], estimate_fit_bytes)
    _validate_columns(
        values,
        specification.column_names,
        format_rows or (lambda rows: f"id {format_values(variables.index[rows])}"),
    )
    return ModelMatrix(specification, row_mask, variables, values)


def build_people_matrix(people: People, terms: Terms, candidate_mask: BoolArray) -> ModelMatrix:
    """Return the model matrix of the covariates of `people`; see `build_model_matrix`."""
    if people.varying_columns:
        header = pd.DataFrame(columns=[*people.covariates.columns, *people.varying_columns])
        people.validate_not_varying(get_term_variables(header, terms), "terms")
    return build_model_matrix(people.covariates, terms, candidate_mask)


def _select_variables(
    table: pd.DataFrame, parsed_terms: Formula | list[Hashable]
) -> tuple[pd.DataFrame, BoolArray]:
    """Return the variables with normalised labels, and which rows are complete."""
    names = get_variable_names(parsed_terms)
    variables = pd.DataFrame({name: normalize_groups(table[name]) for name in names})
    return variables, variables.notna().all(axis=1).to_numpy()


def _set_reference_level(column: pd.Series, level: str) -> pd.Categorical:
    """Return `column` as categories, of which `level` is the first."""
    codes, levels = factorize_sorted(column)
    is_other = np.array([format_label(value) != level for value in levels])
    if is_other.all():
        raise InputError(
            f"{format_value(column.name)} is never {format_value(level)}.",
            hint=suggest_choice(level, levels),
        )
    categorical = pd.Categorical.from_codes(codes, levels, ordered=True)
    return categorical.reorder_categories(levels[np.argsort(is_other, kind="stable")])


def _count_columns(variables: pd.DataFrame, formula: Formula | None) -> int:
    """Return a lower bound of the number of columns, without building them."""

    def count_contrasts(name: Hashable, is_wrapped: bool = False) -> int:
        column = variables[name]
        return max(1, column.nunique() - 1) if is_wrapped or column.dtype == "category" else 1

    if formula is None:
        return sum(map(count_contrasts, variables.columns))

    def count_factor_columns(expression: str) -> int:
        match = re.fullmatch(r"(_v\d+_)|C\((_v\d+_)[,)].*", expression)
        if match is None:
            return 1
        return count_contrasts(formula.variables[match[1] or match[2]], is_wrapped=bool(match[2]))

    return sum(
        math.prod(count_factor_columns(factor.expr) for factor in term.factors)
        for term in formula.to_formulaic()
        if str(term) != "1"
    )


def _validate_shape(
    row_count: int, column_count: int, estimate_fit_bytes: Callable[[int], float] | None
) -> None:
    hint = "Merge categories or use fewer terms."
    if column_count > MAX_MODEL_COLUMNS or column_count + 1 >= row_count:
        raise InputError(
            f"The model has {column_count:,} columns for {row_count:,} rows; it needs fewer than "
            f"the rows, and at most {MAX_MODEL_COLUMNS}.",
            hint=hint,
        )
    fit_bytes = estimate_fit_bytes(column_count) if estimate_fit_bytes else 0.0
    check_memory(
        max(8.0 * _MATRIX_COPY_COUNT * row_count * column_count, fit_bytes),
        job=f"A model of {format_count(column_count, 'column')} and {row_count:,} rows",
        hint=hint,
    )


def _specify_variable_list(variables: pd.DataFrame) -> ModelSpecification:
    column_names: list[str] = []
    term_indices = {}
    for name, column in variables.items():
        start = len(column_names)
        if column.dtype == "category":
            column_names += [f"{name}[{level}]" for level in column.cat.categories[1:]]
        else:
            column_names.append(str(name))
        term_indices[str(name)] = list(range(start, len(column_names)))
    return ModelSpecification(variables.iloc[:0].copy(), column_names, term_indices)


def _evaluate_formula(
    variables: pd.DataFrame, formula: Formula
) -> tuple[ModelSpecification, FloatArray]:
    import formulaic

    table = formula.rename_to_placeholders(variables)
    try:
        with np.errstate(all="ignore"):  # _validate_columns reports values that are not finite
            matrix = formula.to_formulaic().get_model_matrix(
                table, context=FUNCTIONS, na_action="ignore"
            )
    except formulaic.errors.FormulaicError as error:
        raise InputError(
            f"Cannot evaluate the formula {format_value(formula.text)}: "
            f"{formula.restore_names(str(error))}"
        ) from None
    spec = matrix.model_spec
    specification = ModelSpecification(
        template=variables.iloc[:0].copy(),
        column_names=[
            formula.restore_names(name.replace("[T.", "[")) for name in spec.column_names[1:]
        ],
        term_indices={
            formula.restore_names(str(term)): [index - 1 for index in indices]
            for term, indices in spec.term_indices.items()
            if str(term) != "1"
        },
        formula=formula,
        formulaic_spec=spec,
    )
    return specification, np.asarray(matrix, float)[:, 1:]


def _validate_columns(
    values: FloatArray, column_names: list[str], format_rows: Callable[[BoolArray], str]
) -> None:
    """Raise `InputError` for the first column that is not finite, or is collinear."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        index = int(is_finite.all(axis=0).argmin())
        location = IdentifyingText(f" for {format_rows(~is_finite[:, index])}")
        raise InputError(
            t"{format_value(column_names[index])} is not finite{location}.", hint="Correct it."
        )
    centered = values - values[0]
    centered -= centered.mean(axis=0)
    residual_norms = np.abs(np.diag(np.linalg.qr(centered, mode="r")))
    is_collinear = residual_norms <= 1e-8 * np.linalg.norm(centered, axis=0)
    if is_collinear.any():
        raise InputError(
            f"{format_value(column_names[is_collinear.argmax()])} is constant, or follows from the "
            "terms before it.",
            hint="Leave one out.",
        )
