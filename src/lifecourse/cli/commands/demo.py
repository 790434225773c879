"""`lifecourse demo`."""

from functools import partial
from pathlib import Path

from lifecourse.cli.commands.report import DEFAULT_OUTPUT_DIRECTORY, print_study_note, write_report
from lifecourse.cli.output import MessagePrinter

_STATE_LABELS = {
    "employment": "employment",
    "FE": "further education",
    "HE": "higher education",
    "joblessness": "joblessness",
    "school": "school",
    "training": "training",
}


def run_demo(*, out: Path = DEFAULT_OUTPUT_DIRECTORY, clusters: int | None = None) -> None:
    """Write the report for example data: 712 young people on their way from school to work.

    Parameters
    ----------
    out
        The directory for report.html, clusters.csv and typology.json.
    clusters
        The number of types. By default it is the best from 2 to 10.
    """
    from lifecourse._core.runtime.progress import show_progress

    with show_progress("Starting"):
        from lifecourse import datasets
        from lifecourse.data.constructors.wide import from_wide
        from lifecourse.report._script import Call, Script
        from lifecourse.report._specification import StudySpec
        from lifecourse.report._study import run_study, validate_report_paths

    validate_report_paths(out)
    spec = StudySpec(
        title="McVicar and Anyadike-Danes's school leavers",
        by=("gcse5eq", "Grammar", "male"),
        k=clusters,
    )
    script = Script()
    table = script.assign("table", Call(datasets.mvad))
    call = Call(from_wide, table, "Sep.93:Jun.99", id="id", weights="weight", states=_STATE_LABELS)
    seqs = script.assign("seqs", call)
    note_listener = partial(print_study_note, MessagePrinter.from_command(run_demo))
    write_report(run_study(spec, seqs, script, note_listener=note_listener), out)
