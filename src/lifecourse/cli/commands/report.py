"""`lifecourse report`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from lifecourse.cli.options import (
    DEFAULT_DISTANCE,
    DEFAULT_INPUT,
    DEFAULT_RESOURCES,
    DistanceOptions,
    InputOptions,
    ResourceOptions,
)
from lifecourse.cli.output import MessagePrinter, print_result

if TYPE_CHECKING:
    from lifecourse.report._study import Study

DEFAULT_OUTPUT_DIRECTORY = Path("lifecourse-report")


def run_report(
    file: Path,
    /,
    *,
    by: list[str] | None = None,
    clusters: int | None = None,
    out: Path = DEFAULT_OUTPUT_DIRECTORY,
    checks: Annotated[bool, Parameter(negative="--no-checks")] = True,
    seed: int = 0,
    input_options: InputOptions = DEFAULT_INPUT,
    distance_options: DistanceOptions = DEFAULT_DISTANCE,
    resources: ResourceOptions = DEFAULT_RESOURCES,
) -> None:
    """Find the types of life course in a file, and write a report.

    Parameters
    ----------
    file
        A CSV, Excel, Stata, SPSS, SAS, Parquet or R file.
    by
        A column to compare the types by. Repeat the option for several.
    clusters
        The number of types. By default it is the best from 2 to 10.
    out
        The directory for report.html, clusters.csv and typology.json.
    checks
        Whether to run the robustness checks and permutation tests, which take the most time.
    seed
        The seed of those checks. The types depend on it only with over 10,000 distinct sequences.
    """
    from lifecourse._core.runtime.progress import show_progress

    with show_progress("Starting"):
        from lifecourse.cli.input import read_sequences
        from lifecourse.report._script import Script
        from lifecourse.report._specification import DistanceSpec, StudySpec
        from lifecourse.report._study import run_study, validate_report_paths

    spec = StudySpec(
        title=file.name,
        by=tuple(by or ()),
        k=clusters,
        distance=DistanceSpec(**vars(distance_options)),
        checks=checks,
        seed=seed,
    )
    validate_report_paths(out, [file, *spec.distance.input_paths])
    printer = MessagePrinter.from_command(run_report)
    script = Script()
    with resources.apply_limits() as client:
        seqs = read_sequences(file, input_options, printer, script)
        note_listener = partial(print_study_note, printer)
        study = run_study(spec, seqs, script, client=client, note_listener=note_listener)
        write_report(study, out)


def print_study_note(printer: MessagePrinter, note: str) -> None:
    """Print a note as the report shows it, without ids."""
    from lifecourse.report._redaction import redact_note

    printer.print_notes([redact_note(note)])


def write_report(study: Study, output_directory: Path) -> None:
    """Write the files of the report, and print a summary."""
    from lifecourse.report._study import CLUSTERS_NAME

    page_path = study.write(output_directory)
    percentages = ", ".join(f"{proportion:.0%}" for proportion in study.typology.table["share"])
    people_count = study.distances.people.design.count_people()
    print_result(f"{people_count:,} people fall into {len(study.typology)} types ({percentages}).")
    clusters_path = page_path.with_name(CLUSTERS_NAME)
    print_result(f"Open {page_path} in a browser. Each person's type is in {clusters_path}.")
