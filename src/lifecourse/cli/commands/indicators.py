"""`lifecourse indicators`."""

from pathlib import Path

from lifecourse.cli.options import (
    DEFAULT_INPUT,
    InputOptions,
    split_list,
)
from lifecourse.cli.output import MessagePrinter, print_result, validate_table_outputs, write_tables


def run_indicators(
    file: Path,
    /,
    *,
    out: Path = Path("indicators.csv"),
    success: list[str] | None = None,
    order: str | None = None,
    missing_is_state: bool = False,
    input_options: InputOptions = DEFAULT_INPUT,
) -> None:
    """Write each person's indicators: spells, entropy, turbulence, time in each state and more.

    Parameters
    ----------
    file
        A CSV, Excel, Stata, SPSS, SAS, Parquet or R file.
    out
        The file to write: .csv, .tsv, .parquet or .dta.
    success
        The states that count as success, which adds the success index.
    order
        The states from best to worst, with commas. Adds degradation, precarity and insecurity.
    missing_is_state
        Count missing positions as a state, instead of skipping them.
    """
    from lifecourse import describe
    from lifecourse.cli.input import read_sequences

    validate_table_outputs([out], [file])
    seqs = read_sequences(file, input_options, MessagePrinter.from_command(run_indicators))
    table = describe.indicators(seqs, missing=missing_is_state)
    if success:
        table = table.join(describe.success(seqs, split_list(success), missing=missing_is_state))
    if order:
        ranked_states = split_list([order]) or []
        for compute_index in (describe.degradation, describe.precarity, describe.insecurity):
            table = table.join(compute_index(seqs, ranked_states, missing=missing_is_state))
    times = describe.time_in_states(seqs, missing=missing_is_state).add_prefix("time_in_")
    write_tables({out: table.join(times).rename_axis("id")})
    print_result(f"Wrote the indicators of {seqs.people.design.format_size()} to {out}.")
