"""The decorator of public functions, which validates arguments by their annotations."""

import annotationlib
import functools
import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any, Union, get_args, get_origin

import numpy as np
import pandas as pd

from lifecourse._core.column_errors import ColumnNotFoundError, append_sheet_hints
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.runtime.parallel import thread_limit


@dataclass(frozen=True)
class _TypeRule:
    accepted_types: Any
    description: str


# Keyed by the members of an annotation, without their type arguments and without None.
_TYPE_RULES: dict[frozenset[Any], _TypeRule] = {
    frozenset({bool}): _TypeRule(bool | np.bool_, "True or False"),
    frozenset({str}): _TypeRule(str, "text"),
    frozenset({str, os.PathLike}): _TypeRule(str | os.PathLike, "the name of a file"),
    frozenset({Hashable}): _TypeRule(Hashable, "a single name"),
    frozenset({Mapping}): _TypeRule(Mapping, "a mapping, such as a dict"),
}


def public[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Validate the arguments that have simple annotations, and apply `threads` to the whole call.

    Without this, any value would be accepted as a flag: `missing=-99` would mean True.
    """
    positional_names = function.__code__.co_varnames[: function.__code__.co_argcount]

    @functools.wraps(function)
    def call_validated(*arguments: P.args, **options: P.kwargs) -> R:
        values = dict(zip(positional_names, arguments, strict=False), **options)
        validate_annotated(values, function)
        with thread_limit(options.get("threads")):  # type: ignore[arg-type]
            try:
                return function(*arguments, **options)
            except ColumnNotFoundError as error:
                append_sheet_hints(error, values.values())
                raise

    return call_validated


def validate_annotated(values: Mapping[str, object], annotated: Hashable) -> None:
    """Raise `InputError` for a value that contradicts its annotation in a function or class."""
    rules = _get_type_rules(annotated)
    for name, value in values.items():
        if name in rules and not isinstance(value, rules[name].accepted_types):
            is_scalar = pd.api.types.is_scalar(value)
            actual = format_value(value) if is_scalar else f"a {type(value).__name__}"
            raise InputError(f"{name} must be {rules[name].description}, not {actual}.")


@functools.cache
def _get_type_rules(annotated: Any) -> dict[str, _TypeRule]:
    rules = {}
    annotations = annotationlib.get_annotations(annotated, format=annotationlib.Format.FORWARDREF)
    for name, annotation in annotations.items():
        members = get_args(annotation) if get_origin(annotation) is Union else (annotation,)
        origins = frozenset(get_origin(member) or member for member in members)
        if rule := _TYPE_RULES.get(origins - {NoneType}):
            if NoneType in origins:
                rule = replace(rule, accepted_types=rule.accepted_types | None)
            rules[name] = rule
    return rules
