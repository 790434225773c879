"""Build the batch that a measure compares from one or two sets of sequences."""

from dataclasses import replace

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_values
from lifecourse._core.typing import IndexArray
from lifecourse.data.channels import Channels, SequenceData
from lifecourse.data.sequences import Sequences
from lifecourse.measures._base import Batch


def build_batch(*datasets: SequenceData) -> Batch:
    """Return the unique sequences of each data set, concatenated and coded in one alphabet."""
    unique_rows = [data.distinct.representative_rows for data in datasets]
    channel_names = [sorted(data) if isinstance(data, Channels) else [] for data in datasets]
    if channel_names[0] != channel_names[-1]:
        first, second = (format_values(names) or "none" for names in channel_names)
        raise InputError(f"The two sets have different channels: {first} and {second}.")
    channels = {
        name: _stack_sequences([data[name] for data in datasets], unique_rows)
        for name in channel_names[0]
    }
    if not channels:
        sequence_sets = [data for data in datasets if isinstance(data, Sequences)]
        return _stack_sequences(sequence_sets, unique_rows)
    lengths = np.stack([batch.lengths for batch in channels.values()]).max(axis=0)
    return replace(next(iter(channels.values())), lengths=lengths, channels=channels)


def _stack_sequences(datasets: list[Sequences], selected_rows: list[IndexArray]) -> Batch:
    """Concatenate the selected rows of each data set, in the union of their alphabets."""
    first = datasets[0]
    if new_states := [state for state in datasets[-1].states if state not in first.alphabet]:
        first = first.with_states([*first.states, *new_states])
    alphabet = first.alphabet
    shape = sum(map(len, selected_rows)), max(len(seqs.times) for seqs in datasets)
    codes = np.full(shape, alphabet.ended_code, alphabet.dtype)
    lengths, ids = [], []
    offset = 0
    for seqs, rows in zip(datasets, selected_rows, strict=True):
        recoded = seqs if seqs.states == alphabet.states else seqs.with_states(alphabet)
        codes[offset : offset + len(rows), : len(seqs.times)] = recoded.codes[rows]
        lengths.append(seqs.row_lengths[rows])
        ids.append(seqs.ids[rows])
        offset += len(rows)
    return Batch(codes, np.concatenate(lengths), alphabet, ids[0].append(ids[1:]))
