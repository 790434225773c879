"""Deferred calls, whose arguments a test can inspect and replace before it evaluates them."""

import inspect
from collections.abc import Mapping

from matplotlib.figure import Figure

import lifecourse as lc


def collect_public_names():
    """Return the dotted name of each public function and class."""
    packages = {name: getattr(lc, name) for name in lc.__all__}
    packages = {f"{name}.": value for name, value in packages.items() if inspect.ismodule(value)}
    return {
        getattr(package, name): prefix + name
        for prefix, package in ({"": lc} | packages).items()
        for name in package.__all__
        if callable(getattr(package, name))
    }


PUBLIC_NAMES = collect_public_names()


class Deferred:
    def call(self, method_name, *arguments, **options):
        """Return a deferred call of a method of this value."""
        return Call(method_name, self, *arguments, **options)

    def apply(self, function):
        """Return `function` of this value, deferred."""
        return Call(function, self)


class Input(Deferred):
    """A named value. A context provides it, or else evaluates `definition` once."""

    def __init__(self, name, definition=None):
        self.name = name
        self.definition = definition

    def __repr__(self):
        return self.name


class Covariate:
    """An argument that is either a covariate's name or the equivalent Series by id."""

    def __init__(self, name):
        self.name = name

    def __repr__(self):
        return repr(self.name)


class Call(Deferred):
    """A call of `function`, or if that is a string, of that method of the first argument."""

    def __init__(self, function, /, *arguments, **options):
        self.function = function
        self.arguments = arguments
        self.options = options

    def __repr__(self):
        texts = [*map(repr, self.arguments), *(f"{k}={v!r}" for k, v in self.options.items())]
        if isinstance(self.function, str):
            return f"{texts[0]}.{self.function}({', '.join(texts[1:])})"
        name = PUBLIC_NAMES.get(self.function) or self.function.__name__
        return f"{name}({', '.join(texts)})"


def iterate_nodes(value):
    """Yield `value` and, depth first, everything among its arguments."""
    yield value
    if isinstance(value, Call):
        value = [*value.arguments, *value.options.values()]
    if isinstance(value, Mapping | list):
        for child in value.values() if isinstance(value, Mapping) else value:
            yield from iterate_nodes(child)


class Context:
    """The values of the inputs. If there is a `covariate_table`, covariates are its columns."""

    def __init__(self, values, render_figure, covariate_table=None):
        self.values = dict(values)
        self.render_figure = render_figure
        self.covariate_table = covariate_table

    def evaluate(self, value):
        """Return `value` with every deferred object replaced, and a figure rendered."""
        match value:
            case Input():
                if value not in self.values:
                    self.values[value] = self.evaluate(value.definition)
                return self.values[value]
            case Covariate(name=name):
                return name if self.covariate_table is None else self.covariate_table[name]
            case Call(function=function):
                arguments = [self.evaluate(argument) for argument in value.arguments]
                if isinstance(function, str):
                    function = getattr(arguments.pop(0), function)
                result = function(*arguments, **self.evaluate(value.options))
                return self.render_figure(result) if isinstance(result, Figure) else result
            case dict():
                return {key: self.evaluate(child) for key, child in value.items()}
            case list():
                return [self.evaluate(child) for child in value]
        return value
