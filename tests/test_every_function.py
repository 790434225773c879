"""The contracts, on one call of every public function."""

import inspect
import random
import re

import numpy as np
import pytest

import lifecourse as lc
from lifecourse._core.result import Result
from lifecourse._core.runtime import parallel
from scripts.make_reference import INTERNAL
from tests.catalog import CALLS, SEQUENCES, find_uncalled_functions
from tests.comparison import (
    MARKS,
    are_equal,
    build_context,
    build_table,
    find_differences,
    flatten_result,
    parametrize_calls,
)
from tests.deferred import PUBLIC_NAMES, Call, iterate_nodes

pytestmark = MARKS
# These follow the input's row order by design; their packages' tests restore the order.
IN_ROW_ORDER = (
    "distances.to_numpy",
    "strings.merge",
    "strings.nearest",
    "survival.proportional_hazards",
    "report.",
)
WEIGHT_TOTAL_PATTERN = r"weight|\[w\]|\[frequency\]|transition_counts|crosstab"


@pytest.fixture(scope="module")
def contexts(tmp_path_factory):
    table = build_table()
    tables = {
        "original": table,
        "permuted": table.sample(frac=1, random_state=1),
        "rescaled": table.assign(w=1000 * table["w"]),
    }
    return {name: build_context(tables[name], tmp_path_factory.mktemp(name)) for name in tables}


def get_random_states():
    return random.getstate(), str(np.random.get_state())  # noqa: NPY002


def flatten_sequences(context):
    sequences = context.evaluate(SEQUENCES)
    return dict(flatten_result([sequences, sequences.covariates, sequences.weights]))


def test_every_function_has_a_call():
    assert find_uncalled_functions() == []


@parametrize_calls(CALLS)
def test_call_has_no_side_effect_and_is_invariant(call, contexts, capsys):
    context = contexts["original"]
    input_before = flatten_sequences(context)
    random_states = get_random_states()
    with lc.thread_limit(3):
        result = context.evaluate(call)
    assert capsys.readouterr() == ("", "")
    assert get_random_states() == random_states
    assert all(are_equal(v, input_before[path]) for path, v in flatten_sequences(context).items())
    if type(result).__module__.startswith("lifecourse") and not isinstance(result, float):
        assert type(result).__dataclass_params__.frozen
        assert not re.search(r" at 0x|array\(|np\.", repr(result))
        assert repr(result).count("\n") < 100

    expected = dict(flatten_result(result))
    if not repr(call).startswith(IN_ROW_ORDER):
        with lc.thread_limit(1):
            assert find_differences(contexts["permuted"].evaluate(call), result) == []
    if not repr(call).startswith("report."):  # the report states the weights
        for path, values in flatten_result(contexts["rescaled"].evaluate(call)):
            is_total = re.search(WEIGHT_TOTAL_PATTERN, f"{call}{path}") and values.dtype.kind == "f"
            assert are_equal(values, expected[path]) or (
                is_total and are_equal(values / 1000, expected[path])
            ), path


def is_result_class(value):
    """Exceptions, measures and `Levenshtein` are not results, and `Estimate` is a float."""
    excluded = (Exception, Warning, float, lc.measures.Measure, lc.strings.Levenshtein)
    return inspect.isclass(value) and not issubclass(value, excluded)


@pytest.mark.parametrize("cls", list(filter(is_result_class, PUBLIC_NAMES)), ids=PUBLIC_NAMES.get)
def test_result_class_uses_the_shared_renderers(cls):
    assert cls.__repr__ is Result.__repr__
    assert cls._repr_html_ is Result._repr_html_


def iterate_public_functions():
    for value in PUBLIC_NAMES:
        if inspect.isfunction(value):
            yield value
            continue
        for name, member in inspect.getmembers(value, inspect.isfunction):
            is_public = name[0] != "_" and name not in INTERNAL
            if is_public and member.__module__.startswith("lifecourse"):
                yield member


FUNCTIONS = list(dict.fromkeys(iterate_public_functions()))


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda f: f.__qualname__)
def test_signature_follows_the_conventions(function):
    parameters = inspect.signature(function).parameters.values()
    assert all(p.kind is not p.VAR_KEYWORD for p in parameters)
    options = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
    for order in (("weights", "frequency_weights", "cluster"), ("seed", "client", "threads")):
        assert [n for n in options if n in order] == [n for n in order if n in options]
    assert "threads" not in options[:-1]
    for parameter in parameters:
        assert parameter.name != "seed" or parameter.name in options
        if parameter.annotation is bool:
            with pytest.raises(lc.InputError, match=f"{parameter.name} must be True or False"):
                function(**{parameter.name: "no"})


def is_measure_hook(function):
    """The methods of a concrete measure are described once, on `Measure`."""
    class_name, _, method_name = function.__qualname__.rpartition(".")
    is_in_measures = function.__module__.startswith("lifecourse.measures.")
    return is_in_measures and class_name != "Measure" and hasattr(lc.measures.Measure, method_name)


@pytest.mark.parametrize(
    "function", [f for f in FUNCTIONS if not is_measure_hook(f)], ids=lambda f: f.__qualname__
)
def test_docstring_describes_every_parameter_and_the_result(function):
    _, *fields = re.split(r"^(\w+)\n-+\n", inspect.getdoc(function), flags=re.MULTILINE)
    sections = dict(zip(fields[::2], fields[1::2], strict=True))
    headings = re.findall(r"^\S.*", sections.get("Parameters", ""), re.MULTILINE)
    signature = inspect.signature(function)
    names = list(signature.parameters)
    is_method = names[:1] == ["self"] or function not in PUBLIC_NAMES
    assert set(re.findall(r"\w+", " ".join(headings))) == set(names[is_method:])
    assert signature.return_annotation is None or sections.keys() & {"Returns", "Yields"}


def find_public_call(call):
    """Return the outermost call of a public function within `call`, or None."""
    calls = (node for node in iterate_nodes(call) if isinstance(node, Call))
    return next((node for node in calls if node.function in PUBLIC_NAMES), None)


@parametrize_calls(list(filter(None, map(find_public_call, CALLS))))
def test_data_of_the_wrong_type_raises_input_error(call, contexts):
    invalid_call = Call(call.function, object(), *call.arguments[1:], **call.options)
    with pytest.raises(lc.InputError):
        contexts["original"].evaluate(invalid_call)


def test_thread_limit_applies_to_nested_calls(contexts, monkeypatch):
    get_thread_count = parallel.get_thread_count
    counts = []

    def record_thread_count():
        counts.append(get_thread_count())
        return counts[-1]

    monkeypatch.setattr(parallel, "get_thread_count", record_thread_count)
    sequences = contexts["original"].evaluate(SEQUENCES)
    for threads in (1, 5):
        counts.clear()
        lc.report.study(sequences, by="g", checks=False, threads=threads)
        assert max(counts) == threads
