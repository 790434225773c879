"""Run library calls and record them as Python source, so that the source is exactly what ran."""

import annotationlib
import importlib
import inspect
import reprlib
from collections.abc import Callable
from typing import Any

from lifecourse._core.result import Result

_MAX_LINE_LENGTH = 88
_UNRECORDED_OPTIONS = {"client"}  # a dask client changes no result, and has no source form


class Call[R]:
    """A deferred call of a public function or a method, whose arguments mypy checks."""

    def __init__[**P](self, function: Callable[P, R], /, *arguments: P.args, **options: P.kwargs):
        self.function: Callable[..., R] = function
        self.arguments: tuple[Any, ...] = arguments
        self.options: dict[str, Any] = options

    def run(self) -> R:
        """Call the function."""
        return self.function(*self.arguments, **self.options)

    def get_recorded_options(self) -> dict[str, Any]:
        """Return the keyword arguments, without those that repeat a default other than a number."""
        signature = inspect.signature(
            self.function, annotation_format=annotationlib.Format.FORWARDREF
        )
        defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
        return {
            name: value
            for name, value in self.options.items()
            if name not in _UNRECORDED_OPTIONS
            and not (name in defaults and _is_redundant(value, defaults[name]))
        }


class Script:
    """The Python source of the calls that have run. No text is ever evaluated.

    An argument that is the result of an earlier call is recognised by identity, and written as
    the variable or expression that produced it. Any other argument is written as its `repr`.
    """

    def __init__(self) -> None:
        self.lines = ["import lifecourse as lc", ""]
        self._values_by_expression: dict[str, object] = {}

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def assign[R](self, variable: str, call: Call[R]) -> R:
        """Run `call`, record its assignment to `variable`, and return its result."""
        return self.record(variable, call, call.run())

    def inline[R](self, call: Call[R]) -> R:
        """Run `call` and return its result. A later call that takes the result nests this one."""
        value = call.run()
        return self.bind(self._format_call(call), value)

    def record[R](self, variable: str, source: Call[R] | str, value: R) -> R:
        """Record that `source`, a call or an expression, gave `value`, without running it."""
        if isinstance(source, str):
            line = f"{variable} = {source}"
        else:
            line = f"{variable} = {self._format_call(source)}"
            if len(line) > _MAX_LINE_LENGTH:
                arguments = "".join(f"    {text},\n" for text in self._format_arguments(source))
                line = f"{variable} = {self._format_function(source.function)}(\n{arguments})"
        self.lines.append(line)
        return self.bind(variable, value)

    def bind[R](self, expression: str, value: R) -> R:
        """Write `value` as `expression` from now on, and return it."""
        self.release(expression)
        self._values_by_expression[expression] = value
        return value

    def release(self, expression: str) -> None:
        """Drop the reference to the value of `expression`, so that its memory can be freed."""
        self._values_by_expression.pop(expression, None)

    def _format_call(self, call: Call[Any]) -> str:
        return f"{self._format_function(call.function)}({', '.join(self._format_arguments(call))})"

    def _format_function(self, function: Callable[..., Any]) -> str:
        if inspect.ismethod(function):
            return f"{self._format_value(function.__self__)}.{function.__name__}"
        return f"lc.{get_public_name(function)}"

    def _format_arguments(self, call: Call[Any]) -> list[str]:
        options = call.get_recorded_options()
        return [
            *map(self._format_value, call.arguments),
            *(f"{name}={self._format_value(value)}" for name, value in options.items()),
        ]

    def _format_value(self, value: object) -> str:
        for expression, bound_value in reversed(self._values_by_expression.items()):
            if bound_value is value:
                return expression
        if isinstance(value, Result):
            raise TypeError(f"No line of the script produced {reprlib.repr(value)}.")
        return repr(value)


def get_public_name(function: Callable[..., Any]) -> str:
    """Return the path of a public function or class in `lifecourse`, such as "cluster.pam"."""
    library = importlib.import_module("lifecourse")
    name = function.__name__
    package_name = function.__module__.removeprefix("lifecourse.").partition(".")[0]
    if package_name in library.__all__ and hasattr(getattr(library, package_name), name):
        return f"{package_name}.{name}"
    if name in library.__all__:
        return name
    raise TypeError(f"{function.__module__}.{name} is not public, so a script cannot call it.")


def _is_redundant(value: object, default: object) -> bool:
    """Return whether an option equals its default. A number is always worth recording."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return not is_number and type(value) is type(default) and value == default
