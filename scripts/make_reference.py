"""Write docs/reference from the docstrings. Run from the repository root."""

import inspect
import re
import types
from annotationlib import Format
from pathlib import Path

import lifecourse as lc

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "docs" / "reference"
# Members of public classes that are for the library's other packages, and may change.
INTERNAL = {
    "align_to_rows", "build_table", "coefficients", "distinct", "dtype", "ended_code",
    "exclude_rows", "format_rows", "get_code", "get_cost_tables", "group_rows", "is_unobserved",
    "leaf_of_row", "missing_code", "observation_summary", "pairs", "people", "person_codes",
    "process", "reindex", "row_lengths", "scaled_weights", "source", "specification", "take",
    "to_document", "to_index", "unique_weights", "with_people",
}  # fmt: skip
CONSTRUCTED_CLASSES = ("Alphabet", "Channels", "Levenshtein")
SECTION_PATTERN = re.compile(r"^(\w+)\n-+\n", re.MULTILINE)
ENTRY_PATTERN = re.compile(r"^(\S.*)\n((?:(?:    .*)?\n?)*)", re.MULTILINE)


def format_signature(name, function):
    """Return the call without annotations; the docstring describes the parameters."""
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    signature = signature.replace(parameters=parameters, return_annotation=signature.empty)
    return name + re.sub(r"=\([^()]{60,}\)", "=...", str(signature))


def format_section(title, body):
    if title == "Examples":
        return f"```pycon\n{body.strip()}\n```"
    if title == "References":
        entries = [" ".join(paragraph.split()) for paragraph in body.strip().split("\n\n")]
    elif title == "Notes":
        return body.strip()
    else:
        entries = [
            f"`{name}`: {' '.join(description.split())}".removesuffix(": ")
            for name, description in ENTRY_PATTERN.findall(f"{body}\n")
        ]
    return f"*{title}*\n\n" + "\n".join(f"- {entry}" for entry in entries)


def format_docstring(value):
    """Convert a numpydoc docstring to Markdown."""
    summary, *fields = SECTION_PATTERN.split(inspect.cleandoc(value.__doc__ or ""))
    sections = map(format_section, fields[::2], fields[1::2], strict=True)
    return "\n\n".join(filter(None, [summary.strip(), *sections]))


def iterate_members(cls):
    """Yield the heading and the object of each public method and property, also if inherited."""
    bases = [base for base in cls.__mro__[::-1] if base.__module__.startswith("lifecourse")]
    members = {name: member for base in bases for name, member in vars(base).items()}
    for name, member in members.items():
        if name.startswith("_") or name in INTERNAL:
            continue
        if isinstance(member, types.FunctionType | classmethod):
            method = inspect.unwrap(getattr(member, "__func__", member))
            yield format_signature(f".{name}", method), method
        elif hasattr(member, "fget") or hasattr(member, "func"):
            yield f".{name}", member


def format_entry(prefix, name, value):
    paragraphs = [f"## {name}"]
    is_class = inspect.isclass(value)
    is_measure = is_class and issubclass(value, lc.measures.Measure) and name != "Measure"
    if inspect.isfunction(value) or is_measure or name in CONSTRUCTED_CLASSES:
        paragraphs.append(f"`{format_signature(f'{prefix}.{name}', value)}`")
    paragraphs.append(format_docstring(value))
    if is_class and not is_measure:
        for heading, member in iterate_members(value):
            paragraphs += [f"**`{heading}`**", format_docstring(member)]
    return "\n\n".join(paragraphs)


def build_pages():
    """Yield each page's file name and text."""
    packages = [value for name in lc.__all__ if inspect.ismodule(value := getattr(lc, name))]
    index = [
        "# API reference",
        "",
        "`scripts/make_reference.py` writes it from the docstrings.",
        "",
    ]
    for package in (lc, *packages):
        prefix = package.__name__.replace("lifecourse", "lc")
        file_name = f"{package.__name__.split('.')[-1]}.md"
        entries = [
            format_entry(prefix, name, getattr(package, name))
            for name in sorted(package.__all__, key=lambda name: (name.lower(), name))
            if callable(getattr(package, name))
        ]
        yield file_name, "\n\n".join([f"# {prefix}", format_docstring(package), *entries]) + "\n"
        index.append(f"- [{prefix}]({file_name}): {package.__doc__.splitlines()[0]}")
    yield "README.md", "\n".join(index) + "\n"


if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for file_name, text in build_pages():
        (OUTPUT_DIRECTORY / file_name).write_text(text, encoding="utf-8")
