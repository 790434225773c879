"""`lifecourse distances`."""

import os
from pathlib import Path

from lifecourse._core.errors import InputError
from lifecourse.cli.options import (
    DEFAULT_DISTANCE,
    DEFAULT_INPUT,
    DEFAULT_RESOURCES,
    DistanceOptions,
    InputOptions,
    ResourceOptions,
)
from lifecourse.cli.output import MessagePrinter, print_result, validate_table_outputs, write_tables


def run_distances(
    file: Path,
    /,
    *,
    out: Path | None = None,
    to: str | None = None,
    store: Path | None = None,
    input_options: InputOptions = DEFAULT_INPUT,
    distance_options: DistanceOptions = DEFAULT_DISTANCE,
    resources: ResourceOptions = DEFAULT_RESOURCES,
) -> None:
    """Write the matrix of distances between a file's sequences.

    Parameters
    ----------
    file
        A CSV, Excel, Stata, SPSS, SAS, Parquet or R file.
    out
        The file to write: a .csv or .parquet labelled by id, or an unlabelled .npy. The rows of a
        .npy follow the file's, or for long and spell data the sorted ids.
    to
        Compare only with: most_frequent, one id, or an ideal type such as 'school:24 work:48'.
    store
        A directory in which to keep all pairs, for a matrix too large for memory. The same command
        resumes an interrupted run. With it, --out may be left out.
    """
    import numpy as np

    from lifecourse._core.files import write_atomically
    from lifecourse.cli.input import read_sequences
    from lifecourse.pairwise.distance_matrix import check_export_memory
    from lifecourse.report._script import Script
    from lifecourse.report._specification import DistanceSpec

    if not (out or store):
        raise InputError("Say where the distances go: --out FILE, --store DIRECTORY, or both.")
    spec = DistanceSpec(**vars(distance_options))
    _validate_outputs(out, store, [file, *spec.input_paths])
    script = Script()
    with resources.apply_limits() as client:
        printer = MessagePrinter.from_command(run_distances)
        seqs = read_sequences(file, input_options, printer, script)
        if out and to is None:
            check_export_memory(seqs, is_on_disk=store is not None)
        d = spec.compute_distances(script, seqs, to=to, store=store, client=client)
        if out and _is_numpy_path(out):
            with write_atomically(out) as temporary_path, temporary_path.open("wb") as stream:
                np.save(stream, d.to_numpy())
        elif out:
            write_tables({out: d.to_frame()})
    row_count, column_count = d.shape
    print_result(
        f"Wrote {row_count:,} by {column_count:,} distances to {out or store}: {d.measure}."
    )


def _is_numpy_path(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _validate_outputs(out: Path | None, store: Path | None, inputs: list[Path]) -> None:
    from lifecourse._core.file_sets import is_same_path, validate_output_paths
    from lifecourse._core.files import validate_output_directory
    from lifecourse.pairwise.storage.disk import VALUES_FILE_NAME
    from lifecourse.pairwise.storage.manifest import MANIFEST_NAME

    if out and _is_numpy_path(out):
        validate_output_paths([out], inputs)
    elif out:
        validate_table_outputs([out], inputs)
    if store is None:
        return
    if not os.path.exists(os.path.expanduser(store / MANIFEST_NAME)):
        validate_output_directory(store)  # an existing store may be complete and read-only
    if out and (is_same_path(out, store) or is_same_path(out, store / VALUES_FILE_NAME)):
        raise InputError(
            f"--out {out} would replace the distances in --store {store}.",
            hint="Choose another output path.",
        )
