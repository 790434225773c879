"""Parse a model's terms: a formula, or a list of column names.

formulaic evaluates a formula as Python. Each column name is therefore replaced by a placeholder
identifier first, so that any name works (`class`, `N.Eastern`, `1`), and none is ever evaluated.
"""

import keyword
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, suggest_choice
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument, Message

type Terms = str | Sequence[Hashable]
"""A formula such as "sex + age + sex:age", or a list of covariates' names."""

FUNCTIONS = {
    name: getattr(np, name)
    for name in ("sqrt", "log1p", "expm1", "sin", "cos", "tan", "floor", "ceil", "sign")
} | {"ln": np.log, "ceiling": np.ceil, "pmin": np.minimum, "pmax": np.maximum, "ifelse": np.where}
"""The functions of R and Stata that a formula may call, in addition to formulaic's."""

_UNSUPPORTED_SYNTAX = {
    ".": Message("Name each covariate."),
    "|": Message(t"A random intercept is {Argument('frailty')} in discrete_time."),
    "factor": Message("Write C() for categories."),
    "as.factor": Message("Write C() for categories."),
    "strata": Message(t"Pass it to cox as {Argument('strata')}."),
    "cluster": Message(t"Pass it as {Argument('cluster')}."),
    "lag": Message("It would depend on the row order. Add the lagged value as a column."),
}
_PLACEHOLDER_PATTERN = re.compile(r"_v\d+_")
_TOKEN_PATTERN = r"""
    `(?P<backticked>[^`]*)` | \bQ\(\s*(?P<quote>['"])(?P<quoted>.*?)(?P=quote)\s*\)
    | '[^']*' | "[^"]*" | (?P<bracket>[(){}])
    | (?<![\w.])(?P<identifier>[^\W\d]\w*(?:\.\w+)*)(?P<suffix>(?=\s*(?:\(|=[^=])))?
"""
_REFERENCE_PATTERN = re.compile(
    r"""\bC\(\s*(?P<placeholder>_v\d+_)\s*,\s*(?:Treatment|contr\.treatment)\(\s*(?:\w+\s*=\s*)?"""
    r"""(?P<level>'[^']*'|"[^"]*"|-?\d+)\s*\)\s*\)"""
)


@dataclass(frozen=True, eq=False)
class Formula:
    """A validated formula.

    Attributes
    ----------
    text, expression
        The formula as provided, and with a placeholder for each variable.
    variables
        The column name for each placeholder.
    reference_levels
        The reference category of each variable that was written as `C(x, Treatment(level))`.
    """

    text: str
    expression: str
    variables: dict[str, Hashable]
    reference_levels: dict[Hashable, str]

    @property
    def categorical_variables(self) -> frozenset[Hashable]:
        """The variables that the formula wraps in `C()`."""
        placeholders = re.findall(r"\bC\(\s*(_v\d+_)", self.expression)
        return frozenset(self.variables[placeholder] for placeholder in placeholders)

    def to_formulaic(self) -> Any:
        """Return the `formulaic.Formula` of `expression`."""
        import formulaic

        return formulaic.Formula(self.expression)

    def rename_to_placeholders(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the variables of `table` under their placeholders."""
        return pd.DataFrame({key: table[name] for key, name in self.variables.items()})

    def restore_names(self, text: str) -> str:
        """Replace the placeholders in `text`. In a function call, odd names get backticks."""

        def restore_name(match: re.Match[str]) -> str:
            name = str(self.variables.get(match[0], match[0]))
            prefix = text[: match.start()]
            is_in_call = prefix.count("(") > prefix.count(")")
            return f"`{name}`" if is_in_call and not name.isidentifier() else name

        return _PLACEHOLDER_PATTERN.sub(restore_name, text)


def parse_terms(table: pd.DataFrame, terms: Terms) -> Formula | list[Hashable]:
    """Return the formula, or the list of column names. An exact column name is never parsed."""
    if not isinstance(terms, Iterable):
        raise InputError(
            t"{Argument('terms', terms)} must be a formula such as 'a + b', or a list."
        )
    if isinstance(terms, str) and terms not in table.columns:
        formula = _parse_formula(table, terms)
        _validate_not_empty(list(formula.variables))
        return formula
    names: list[Hashable] = [terms] if isinstance(terms, str) else list(dict.fromkeys(terms))
    for name in names:
        _validate_column(table, name)
    _validate_not_empty(names)
    return names


def get_variable_names(parsed_terms: Formula | list[Hashable]) -> list[Hashable]:
    """Return the column names that the result of `parse_terms` uses."""
    if isinstance(parsed_terms, Formula):
        return sorted(parsed_terms.variables.values(), key=str)
    return parsed_terms


def get_term_variables(table: pd.DataFrame, terms: Terms) -> list[Hashable]:
    """Return the columns of `table` that `terms` use."""
    return get_variable_names(parse_terms(table, terms))


def split_column_names(text: str, columns: Sequence[Hashable]) -> list[Hashable]:
    """Return the names in a sum such as "a + `b+c`", in order, for a method that takes only names.

    Quoting is as in a formula, and an exact column name is never parsed. No name is validated.
    """
    if text in columns:
        return [text]
    token_pattern = re.compile(_TOKEN_PATTERN, re.VERBOSE)

    def get_quoted_name(match: re.Match[str] | None) -> str | None:
        return None if match is None else match["backticked"] or match["quoted"]

    masked_text = token_pattern.sub(
        lambda match: "_" * len(match[0]) if get_quoted_name(match) else match[0], text
    )
    separators = [index for index, character in enumerate(masked_text) if character == "+"]
    terms = [
        text[left + 1 : right].strip() for left, right in pairwise([-1, *separators, len(text)])
    ]
    return [get_quoted_name(token_pattern.fullmatch(term)) or term for term in terms]


def _validate_column(table: pd.DataFrame, name: Hashable) -> None:
    if name not in table.columns:
        raise InputError(
            f"{format_value(name)} is not a covariate.", hint=suggest_choice(name, table.columns)
        )


def _validate_not_empty(names: Sequence[Hashable]) -> None:
    if not names:
        raise InputError("The model names no covariate.", hint="Write it like 'sex + age'.")


def _parse_formula(table: pd.DataFrame, text: str) -> Formula:
    expression, variables = _replace_column_names(table, text)
    _validate_syntax(Formula(text, expression, variables, {}))
    for name in variables.values():
        _validate_column(table, name)
    reference_levels = {}

    def extract_reference(match: re.Match[str]) -> str:
        """Reduce C(x, Treatment(level)) to x, unless x is also used in another form."""
        if match["placeholder"] in expression.replace(match[0], ""):
            return match[0]
        reference_levels[variables[match["placeholder"]]] = match["level"].strip("'\"")
        return match["placeholder"]

    expression = _REFERENCE_PATTERN.sub(extract_reference, expression)
    return Formula(text, expression, variables, reference_levels)


def _replace_column_names(table: pd.DataFrame, text: str) -> tuple[str, dict[str, Hashable]]:
    """Return `text` with placeholders, and the name for each, which may not be a column."""
    from formulaic.transforms import TRANSFORMS

    column_by_text = {format_label(name): name for name in table.columns}
    placeholders: dict[Hashable, str] = {}
    is_python = [False]  # for each open bracket, whether it holds a Python expression

    def get_placeholder(name: str) -> str:
        column = column_by_text.get(name, name)
        return placeholders.setdefault(column, f"_v{len(placeholders)}_")

    def replace_identifier(name: str, is_callable: bool) -> str:
        # In `a.b.clip(0)`, the column is the longest dotted prefix that exists.
        components = name.split(".")
        for stop in range(len(components) - is_callable, 0, -1):
            prefix = ".".join(components[:stop])
            if prefix in column_by_text and (is_callable or stop == len(components)):
                return get_placeholder(prefix) + name[len(prefix) :]
        is_reserved = components[0] in TRANSFORMS or keyword.iskeyword(name)
        return (
            name if is_callable or (is_reserved and len(is_python) > 1) else get_placeholder(name)
        )

    def replace_token(match: re.Match[str]) -> str:
        if match["verbatim"] is not None:
            if is_python[-1]:  # in I(age-group), the hyphen is a subtraction
                return token_pattern.sub(replace_token, f"{match[0]} ")[:-1]
            return get_placeholder(match[0])
        if match["bracket"] in ("(", "{"):
            function = re.search(r"[\w.]*(?=\s*$)", match.string[: match.start()])
            is_call = match[0] == "{" or (function is not None and function[0] not in ("", "C"))
            is_python.append(is_python[-1] or is_call)
        elif match["bracket"] and len(is_python) > 1:
            is_python.pop()
        elif match["identifier"]:
            return replace_identifier(match[0], is_callable=match["suffix"] is not None)
        elif (name := match["backticked"] or match["quoted"]) is not None:
            return get_placeholder(name)
        return match[0]

    token_pattern = re.compile(f"(?P<verbatim>(?!))|{_TOKEN_PATTERN}", re.VERBOSE)
    pattern = re.compile(f"{_build_verbatim_pattern(column_by_text)}|{_TOKEN_PATTERN}", re.VERBOSE)
    expression = pattern.sub(replace_token, text)
    return expression, {key: name for name, key in placeholders.items()}


def _build_verbatim_pattern(names: Iterable[str]) -> str:
    """Match, as a complete term without backticks, a column name such as `age-group`."""
    candidates = [name for name in names if re.fullmatch(r"\w+(?:[-./ ]+\w+)+", name)]
    alternatives = "|".join(map(re.escape, sorted(candidates, key=len, reverse=True))) or "(?!)"
    return rf"(?<![\w.-])(?P<verbatim>{alternatives})(?=\s*(?:$|[+*:),]))"


def _validate_syntax(formula: Formula) -> None:
    import formulaic

    quoted_text = format_value(formula.text)
    if "~" in formula.expression:
        raise InputError(f"Give only the right side of the formula {quoted_text}, as in 'a + b'.")
    try:
        tokens = list(formulaic.parser.DefaultFormulaParser().get_tokens(formula.expression))
        _validate_tokens(formula, tokens)
        has_intercept = "1" in map(str, formula.to_formulaic())
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        cause = formula.restore_names(str(error).splitlines()[0])
        raise InputError(f"Cannot read the formula {quoted_text}: {cause}") from None
    if not has_intercept:
        raise InputError(f"The formula {quoted_text} removes the intercept, which the model needs.")


def _validate_tokens(formula: Formula, tokens: list[Any]) -> None:
    """Reject the syntax of other programs, and powers, which formulaic would drop silently."""
    texts = [str(token) for token in tokens]
    for text in texts:
        if hint := _UNSUPPORTED_SYNTAX.get(text.partition("(")[0]):
            raise InputError(
                f"The formula {format_value(formula.text)} cannot use "
                f"{format_value(formula.restore_names(text))}.",
                hint=hint,
            )
    for (left, operator), (_, right) in pairwise(pairwise(texts)):
        is_power = operator in ("^", "**") or (operator in ("*", ":") and left == right)
        if left != ")" and is_power:
            base = left if left.isidentifier() else "x"
            exponent = 2 if left == right else right
            raise InputError(
                f"In a formula, {format_value(formula.restore_names(left + operator + right))} "
                "crosses a term with itself, which adds nothing.",
                hint=f"For a power, write {formula.restore_names(f'I({base}**{exponent})')}.",
            )
