"""`lifecourse convert`."""

from pathlib import Path
from typing import Literal

from lifecourse.cli.options import (
    DEFAULT_INPUT,
    InputOptions,
)
from lifecourse.cli.output import MessagePrinter, print_result, validate_table_outputs, write_tables


def run_convert(
    file: Path,
    /,
    *,
    out: Path,
    to: Literal["wide", "long", "spells", "strings"] = "wide",
    form: Literal["states", "spells", "distinct", "pattern"] = "states",
    input_options: InputOptions = DEFAULT_INPUT,
) -> None:
    """Write a file's sequences in another shape or format, with their covariates.

    Parameters
    ----------
    file
        A CSV, Excel, Stata, SPSS, SAS, Parquet or R file.
    out
        The file to write: .csv, .tsv, .parquet, or Stata's .dta with value labels.
    to
        The shape to write.
    form
        For strings: A-A-B, (A,2)-(B,1), A-B, or A:2 B.
    """
    from lifecourse.cli.input import read_sequences
    from lifecourse.data.transforms.export import get_person_columns

    validate_table_outputs([out], [file])
    seqs = read_sequences(file, input_options, MessagePrinter.from_command(run_convert))
    if to == "strings":
        table = get_person_columns(seqs, ["sequence"]).assign(sequence=seqs.to_strings(form=form))
    else:
        export = {"wide": seqs.to_wide, "long": seqs.to_long, "spells": seqs.to_spells}[to]
        table = export(covariates=True, categorical=True)
    write_tables({out: table})
    if seqs.audit:
        print_result(f"Spells: {seqs.audit.format_summary()}.")
    people_count = seqs.people.design.count_people()
    print_result(f"Wrote {len(table):,} rows for {people_count:,} people to {out}.")
