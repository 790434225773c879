"""The medoid sequences and the measure, by which a typology assigns new people to its types."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_values
from lifecourse._core.numeric import find_first_maximum
from lifecourse._core.typing import IndexArray
from lifecourse._parsing.time_labels import are_labels_shifted
from lifecourse._sample.people import People
from lifecourse.data.channels import (
    Channels,
    SequenceData,
    from_channel_dict,
    to_channel_dict,
)
from lifecourse.data.sequences import Sequences
from lifecourse.data.transforms.recoding import harmonize_states
from lifecourse.measures._base import Measure
from lifecourse.pairwise.compute import compute_cross_distances, validate_measure_input
from lifecourse.pairwise.distance_matrix import Distances


@dataclass(frozen=True, eq=False)
class Prototypes:
    """The medoids' sequences, in the order of the types, with the measure and normalisation."""

    sequences: SequenceData
    measure: Measure
    normalize: str | None

    @classmethod
    def from_distances(cls, d: Distances, rows: IndexArray) -> Self | None:
        """Return the sequences in `rows` without covariates, or None for a supplied matrix."""
        if d.sequences is None or d.measure is None:
            return None
        channels = {
            name: replace(channel, people=People.from_ids(channel.ids), notes=(), audit=None)
            for name, channel in to_channel_dict(d.sequences.take(rows)).items()
        }
        return cls(from_channel_dict(channels), d.measure, d.normalize)

    def find_nearest(self, seqs: SequenceData) -> IndexArray:
        """Return the index of each person's nearest medoid; on a tie the first in content order."""
        validate_measure_input(seqs, self.measure)
        medoids = self.sequences
        if isinstance(medoids, Sequences) and isinstance(seqs, Sequences):
            seqs = _match_alphabet(seqs, medoids)
        elif isinstance(medoids, Channels) and isinstance(seqs, Channels):
            seqs = Channels(
                {
                    name: _match_alphabet(channel, medoids[name]) if name in medoids else channel
                    for name, channel in seqs.items()
                }
            )
        distances = compute_cross_distances(seqs, medoids, self.measure, self.normalize)
        nearest_medoids = medoids.distinct.representative_rows[find_first_maximum(-distances)]
        return np.asarray(nearest_medoids[seqs.distinct.inverse_indices])


def _match_alphabet(seqs: Sequences, medoids: Sequences) -> Sequences:
    """Return `seqs` with the state labels of `medoids`, and warn if their positions differ."""
    if len(seqs.times) != len(medoids.times) or are_labels_shifted(seqs.times, medoids.times):
        warn(
            f"The types were found in {len(medoids.times)} positions, {medoids.times[0]} to "
            f"{medoids.times[-1]}, but these sequences have {len(seqs.times)}, {seqs.times[0]} to "
            f"{seqs.times[-1]}. A different observation window alone can change a person's type."
        )
    seqs = harmonize_states(seqs, medoids.alphabet)
    unknown_states = [
        state
        for code, state in enumerate(seqs.states)
        if state not in medoids.alphabet and (seqs.codes == code).any()
    ]
    if unknown_states:
        raise InputError(
            f"The typology does not know the state {format_values(unknown_states)}; its states "
            f"are {format_values(medoids.states, max_count=12)}.",
            hint="Recode the new sequences to those.",
        )
    return seqs
