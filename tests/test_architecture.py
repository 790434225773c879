"""Structural rules of the source tree. import-linter checks the layers."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import lifecourse

SOURCE_DIRECTORY = Path(lifecourse.__file__).parent


def parse_modules(directory):
    """Return the syntax tree of each module. A package's lazy exports are in its stub file."""
    trees = {}
    for path in [*directory.rglob("*.py"), *directory.rglob("*.pyi")]:
        names = path.relative_to(directory.parent).with_suffix("").parts
        trees[".".join(names).removesuffix(".__init__")] = ast.parse(path.read_bytes())
    return trees


def parse_sources(sources):
    return {module: ast.parse(source) for module, source in sources.items()}


MODULES = parse_modules(SOURCE_DIRECTORY)
PACKAGES = sorted(path.parent.name for path in SOURCE_DIRECTORY.glob("*/__init__.py"))


def get_package(module):
    return [*module.split("."), ""][1]


def is_private(name):
    return name.startswith("_") and not name.endswith("_")


def iterate_imports(module, tree):
    """Yield each imported module and name, also in functions and under TYPE_CHECKING."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = ".".join(filter(None, [module if node.level else None, node.module]))
            yield from ((source, alias.name) for alias in node.names)


def find_import_cycle(modules):
    """Return the modules of one import cycle, or an empty list."""
    graph = defaultdict(set)
    for module, tree in modules.items():
        for source, name in iterate_imports(module, tree):
            target = f"{source}.{name}" if f"{source}.{name}" in modules else source
            if target in modules:
                graph[module].add(target)
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def iterate_member_definitions(tree):
    """Yield the name of each method, field and instance attribute."""
    for cls in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for statement in cls.body:
            if isinstance(statement, ast.FunctionDef):
                yield statement.name
            elif isinstance(statement, ast.AnnAssign | ast.Assign):
                targets = getattr(statement, "targets", None) or [statement.target]
                yield from (target.id for target in targets if isinstance(target, ast.Name))
        for node in ast.walk(cls):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                yield node.attr


def find_foreign_private_reads(modules, package):
    """Return the locations in `package` that use a private name of another package."""
    defining_packages = defaultdict(set)
    for module, tree in modules.items():
        for name in filter(is_private, iterate_member_definitions(tree)):
            defining_packages[name].add(get_package(module))
    locations = []
    for module, tree in modules.items():
        if get_package(module) != package:
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute | ast.keyword):
                name = node.attr if isinstance(node, ast.Attribute) else node.arg
                if name in defining_packages and package not in defining_packages[name]:
                    locations.append(f"{module}:{node.lineno} {name}")
        for source, name in iterate_imports(module, tree):
            is_foreign = source in modules and get_package(source) != package
            if is_foreign and name and is_private(name) and f"{source}.{name}" not in modules:
                locations.append(f"{module} imports {name}")
    return locations


def test_no_import_cycle():
    assert find_import_cycle(MODULES) == []


def test_import_cycle_under_type_checking_is_detected():
    sources = {"p.a": "from p import b", "p.b": "if TYPE_CHECKING:\n    from p.a import A"}
    assert set(find_import_cycle(parse_sources(sources))) == {"p.a", "p.b"}


@pytest.mark.parametrize("package", PACKAGES)
def test_package_reads_no_private_member_of_another(package):
    assert find_foreign_private_reads(MODULES, package) == []


def test_foreign_private_read_is_detected():
    sources = {"p.a": "class A:\n    _x: int\nA()._x", "p.b": "from p.a import _f\nvalue._x"}
    modules = parse_sources(sources)
    assert find_foreign_private_reads(modules, "a") == []
    assert find_foreign_private_reads(modules, "b") == ["p.b:2 _x", "p.b imports _f"]


def test_class_names_are_unique():
    modules_by_name = defaultdict(list)
    for module, tree in MODULES.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                modules_by_name[node.name.lstrip("_")].append(module)
    assert {name: names for name, names in modules_by_name.items() if len(names) > 1} == {}
