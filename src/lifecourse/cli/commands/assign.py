"""`lifecourse assign`."""

from pathlib import Path

from lifecourse.cli.options import (
    DEFAULT_INPUT,
    InputOptions,
)
from lifecourse.cli.output import MessagePrinter, print_result, validate_table_outputs, write_tables


def run_assign(
    typology: Path,
    file: Path,
    /,
    *,
    out: Path = Path("assigned.csv"),
    input_options: InputOptions = DEFAULT_INPUT,
) -> None:
    """Put new people into the types of a saved typology, by their nearest medoid.

    Parameters
    ----------
    typology
        The typology.json of a report, or a file from Typology.save.
    file
        The new people's sequences, in the same states.
    out
        The file to write, with the columns id and cluster.
    """
    from lifecourse.cli.input import read_sequences
    from lifecourse.cluster._typology import Typology

    validate_table_outputs([out], [typology, file])
    printer = MessagePrinter.from_command(run_assign)
    types = Typology.load(typology)
    seqs = read_sequences(file, input_options, printer)
    observed = seqs.filter(min_observed=1)
    printer.print_notes(observed.notes[len(seqs.notes) :])
    labels = types.assign(observed).convert_dtypes().reindex(seqs.ids)
    write_tables({out: labels.rename_axis("id").to_frame()})
    people = observed.people.design.format_size()
    print_result(f"Put {people} into {len(types)} types, and wrote them to {out}.")
