"""The public interface of a study, and the files that it writes."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from os.path import expanduser
from pathlib import Path
from typing import Any

from lifecourse._core.document import Document
from lifecourse._core.errors import InputError, MessageListener, collect_warnings
from lifecourse._core.file_sets import validate_output_paths, write_file_set
from lifecourse._core.files import PathLike
from lifecourse._core.labels import to_list
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.progress import show_progress
from lifecourse.cluster._anonymization import remove_ids
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.io.writer import write_table
from lifecourse.report._html import render_report
from lifecourse.report._pipeline import run_pipeline
from lifecourse.report._results import StudyResults
from lifecourse.report._script import Script
from lifecourse.report._specification import DistanceSpec, StudySpec

PAGE_NAME = "report.html"
CLUSTERS_NAME = "clusters.csv"
TYPOLOGY_NAME = "typology.json"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study(StudyResults, Result):
    """The results behind a report. A test that the data do not permit is None; `notes` says why.

    Attributes
    ----------
    seqs
        The sequences, as provided.
    distances, solutions, typology
        For the people with any observed state: their distances, a typology for each k, and the
        selected one.
    robustness, anovas, multifactor, logit, tree, patterns
        The results of the checks and tests. `anovas` has one for each categorical column of `by`.
    checked, tested, complete
        The sample sizes, if samples were used: for robustness; for the multi-factor analysis and
        the tree; and for the multi-factor analysis where covariates have missing values.
    script
        The Python code that repeats the study, as `str(script)` or `script.lines`.
    notes
        What was left out or estimated, and the warnings. Unlike the report, they may name ids.
    """

    def to_document(self) -> Document:
        """Return the selected typology and the notes, for display."""
        typology = self.typology.to_document()
        table = replace(typology.tables["table"], name="typology.table", caption=typology.title)
        title = f"Study of {self.title}; save its report with .write(folder)"
        return Document(title, [table], notes=self.notes)

    def to_html(self) -> str:
        """Render the report as one page, which needs no other file or network and shows no id.

        Returns
        -------
        str
            The HTML document.
        """
        # Drawing only repeats warnings that are in `notes` already.
        with show_progress("Drawing the report"), collect_warnings():
            return render_report(self)

    @public
    def write(self, folder: PathLike) -> Path:
        """Write report.html, clusters.csv and typology.json: all of them, or none.

        Only clusters.csv holds ids. typology.json can assign new people, but has no labels; to
        save those too, call `typology.save`.

        Parameters
        ----------
        folder
            The output directory. It is created if it does not exist.

        Returns
        -------
        pathlib.Path
            The path of report.html.
        """
        directory = Path(expanduser(folder))
        validate_report_paths(directory, self.specification.distance.input_paths)
        page = self.to_html()
        clusters = self.clusters()
        write_file_set(
            {
                directory / PAGE_NAME: lambda path: path.write_text(page, encoding="utf-8"),
                directory / CLUSTERS_NAME: lambda path: write_table(clusters, path),
                directory / TYPOLOGY_NAME: remove_ids(self.typology).save,
            }
        )
        return directory / PAGE_NAME


@public
def study(
    seqs: Sequences,
    *,
    by: Hashable | Sequence[Hashable] = (),
    k: int | None = None,
    measure: str = "om",
    costs: str | None = None,
    indel: float | None = None,
    normalize: str | None = None,
    checks: bool = True,
    seed: int = 0,
    title: str = "your sequences",
    client: Any = None,
    threads: int | None = None,
) -> Study:
    """Run the analysis of `lifecourse report`. Save the result with `.write(folder)`.

    It clusters by PAM started from Ward's method, for 2 to 10 types. With over 10,000 distinct
    sequences it uses CLARA.

    Parameters
    ----------
    seqs
        The sequences. People with no observed state are left out.
    by
        The name of a covariate by which to compare the types, or a list of names.
    k
        The number of types. By default, the one with the highest average silhouette width.
    measure
        The name of a measure on the command line, such as "om", "lcs" or "om-spell".
    costs
        The name of a cost scheme on the command line, such as "constant", or a file with a matrix
        labelled by state. By default "rates", for a measure that needs costs.
    indel
        The cost of an insertion or deletion. By default 1 with "rates", and otherwise half the
        maximum substitution cost.
    normalize
        As in `lc.distances`.
    checks
        Whether to run the robustness checks, the permutation tests and the tree.
    seed
        The seed of the checks and of all samples.
    title
        The name of the data in the report's heading.
    client
        A dask client, as in `lc.distances`.
    threads
        The maximum number of threads.

    Returns
    -------
    Study
        The distances, the typologies and the tests.
    """
    validate_sequences(seqs)
    distance = DistanceSpec(measure=measure, costs=costs, indel=indel, normalize=normalize)
    if not isinstance(by, Hashable | list) or hasattr(by, "labels"):
        raise InputError(
            "by must name covariates.", hint="Add others with seqs.with_covariates first."
        )
    spec = StudySpec(
        title=title, by=tuple(to_list(by)), k=k, distance=distance, checks=checks, seed=seed
    )
    script = Script()
    script.lines.append("# seqs = your sequences")
    return run_study(spec, script.bind("seqs", seqs), script, client=client)


def run_study(
    spec: StudySpec,
    seqs: Sequences,
    script: Script,
    *,
    client: Any = None,
    note_listener: MessageListener | None = None,
) -> Study:
    """Return the results of `run_pipeline` as a `Study`."""
    results = run_pipeline(spec, seqs, script, client=client, note_listener=note_listener)
    return Study(**vars(results))


def validate_report_paths(directory: Path, input_paths: Iterable[Path] = ()) -> None:
    """Raise `InputError` unless a report can be written to `directory` and replaces no input."""
    paths = [directory / name for name in (PAGE_NAME, CLUSTERS_NAME, TYPOLOGY_NAME)]
    validate_output_paths(paths, input_paths)
