"""Select, sample, sort and filter the people of a set of sequences."""

from dataclasses import replace
from typing import Self

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_values
from lifecourse._core.labels import factorize_sorted
from lifecourse._core.messages import Argument, IdentifyingText, join_messages
from lifecourse._core.public_api import public
from lifecourse._core.typing import BoolArray, IndexArray
from lifecourse._core.validation import validate_count, validate_number
from lifecourse._sample.people import People, PerPerson
from lifecourse.data.run_length import RunLengths
from lifecourse.data.sequence_base import SequenceBase


class SelectionMixin(SequenceBase):
    """The methods of `Sequences` that select or reorder rows."""

    def head(self, count: int = 5) -> Self:
        """Select the first rows.

        Parameters
        ----------
        count
            The number of rows.

        Returns
        -------
        Sequences
            The first `count` rows, or all rows if there are fewer.
        """
        return self[: validate_count("count", count)]

    def sample(self, count: int, *, seed: int = 0) -> Self:
        """Draw a simple random sample of people without replacement.

        Parameters
        ----------
        count
            The number of people. A row with a frequency weight counts as that many people.
        seed
            The seed of the random number generator. The sample does not depend on row order.

        Returns
        -------
        Sequences
            The sampled rows, in their original order and with their sampling weights. A frequency
            weight becomes the number of people drawn from its row.
        """
        rows, draw_counts = _sample_rows(self.people, self.distinct.inverse_indices, count, seed)
        sample = self.take(rows)
        design = sample.people.design.with_frequencies(draw_counts)
        return sample.with_people(replace(sample.people, design=design))

    @public
    def sort(self, by: PerPerson = None, *, descending: bool = False) -> Self:
        """Reorder the rows with a stable sort.

        Parameters
        ----------
        by
            A covariate's name or a Series by id; missing values sort last. By default, sort by
            sequence length and then by the states.
        descending
            Whether to sort in descending order.

        Returns
        -------
        Sequences
            The sorted rows.
        """
        ranks = self.distinct.inverse_indices if by is None else self.people.group_by(by).codes
        keys = np.where(ranks < 0, len(self), -ranks if descending else ranks)
        return self.take(np.argsort(keys, kind="stable"))

    def filter(
        self,
        *,
        min_length: int | None = None,
        max_length: int | None = None,
        min_observed: int | None = None,
        max_missing: float | None = None,
        max_gaps: int | None = None,
    ) -> Self:
        """Select people by the length of their sequence and by its missing positions.

        Parameters
        ----------
        min_length, max_length
            Inclusive bounds on the length, which includes missing positions.
        min_observed
            The minimum number of positions that are not missing.
        max_missing
            The maximum proportion of the length that is missing, from 0 to 1.
        max_gaps
            The maximum number of missing spells between observed states. 0 gives the default
            sample of Stata's SQ.

        Returns
        -------
        Sequences
            The rows that meet every condition. `notes` gives the excluded ids for each reason.
        """
        lengths = self.row_lengths
        missing_counts = np.count_nonzero(self.codes == self.alphabet.missing_code, axis=1)
        exclusion_masks: dict[str, BoolArray] = {}
        if min_length is not None:
            min_length = validate_count("min_length", min_length)
            exclusion_masks[f"shorter than {min_length}"] = lengths < min_length
        if max_length is not None:
            max_length = validate_count("max_length", max_length)
            exclusion_masks[f"longer than {max_length}"] = lengths > max_length
        if min_observed is not None:
            min_observed = validate_count("min_observed", min_observed)
            reason = f"with fewer than {min_observed} observed states"
            if min_observed == 1:
                reason = "with no observed state"
            exclusion_masks[reason] = lengths - missing_counts < min_observed
        if max_missing is not None:
            max_missing = validate_number("max_missing", max_missing, maximum=1)
            proportions = np.divide(
                missing_counts, lengths, out=np.ones(len(self)), where=lengths > 0
            )
            reason = f"with more than {100 * max_missing:g}% missing"
            exclusion_masks[reason] = proportions > max_missing
        if max_gaps is not None:
            max_gaps = validate_count("max_gaps", max_gaps, minimum=0)
            spells = RunLengths.from_codes(self.codes, self.alphabet.ended_code)
            gap_counts = spells.sum_by_row(spells.is_gap(self.alphabet.missing_code))
            reason = f"with more than {format_count(max_gaps, 'gap')}"
            exclusion_masks[reason] = gap_counts > max_gaps
        return self._exclude_rows(exclusion_masks)

    def _exclude_rows(self, exclusion_masks: dict[str, BoolArray]) -> Self:
        """Drop the rows of each mask, and add a note that lists each id under its first reason."""
        keep_mask = np.ones(len(self), bool)
        sentences = []
        for reason, is_excluded in exclusion_masks.items():
            if len(ids := self.ids[is_excluded & keep_mask]):
                count_text = format_count(len(ids), "sequence")
                ids_text = IdentifyingText(f": id {format_values(ids)}")
                sentences.append(t"Left out {count_text} {reason}{ids_text}.")
            keep_mask &= ~is_excluded
        subset = self.take(np.flatnonzero(keep_mask))
        if not sentences:
            return subset
        return replace(subset, notes=(*self.notes, join_messages(" ", sentences)))


def _sample_rows(
    people: People, content_ranks: IndexArray, count: int, seed: int
) -> tuple[IndexArray, IndexArray]:
    """Draw `count` people, and return their rows in ascending order with the count from each.

    The sampling frame is sorted by `content_ranks`, weight and id, so row order has no effect.
    """
    order = np.lexsort((people.weights, content_ranks))
    cumulative_counts = np.cumsum(people.design.get_frequencies()[order])
    person_count = int(cumulative_counts[-1])
    if validate_count("count", count) > person_count:
        raise InputError(
            t"{Argument('count', count)} is more than the {person_count:,} people.",
            hint="Lower it.",
        )
    generator = np.random.default_rng(validate_count("seed", seed, minimum=0))
    draws = generator.choice(person_count, count, replace=False)
    frame_indices, draw_counts = np.unique(
        np.searchsorted(cumulative_counts, draws, side="right"), return_counts=True
    )
    # Ids break ties. Sorting them is slow, so sort only the tie groups that contain a draw.
    is_new_group = (np.diff(content_ranks[order]) != 0) | (np.diff(people.weights[order]) != 0)
    tie_groups = np.append(0, np.cumsum(is_new_group))
    needs_sort = np.isin(tie_groups, tie_groups[frame_indices])
    id_ranks = factorize_sorted(people.ids[order[needs_sort]].to_series())[0]
    order[needs_sort] = order[needs_sort][np.lexsort((id_ranks, tie_groups[needs_sort]))]
    rows = order[frame_indices]
    row_order = np.argsort(rows)
    return rows[row_order], draw_counts[row_order]
