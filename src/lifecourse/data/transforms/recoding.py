"""Change the states of sequences, their alphabet, and the treatment of missing positions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.public_api import public
from lifecourse._core.validation import validate_choice
from lifecourse._parsing.label_matching import get_merge_key
from lifecourse.data.alphabet import MISSING, Alphabet, State, build_gray_palette
from lifecourse.data.run_length import RunLengths
from lifecourse.data.sequence_base import SequenceBase, build_position_times, mark_ended_positions


class RecodingMixin(SequenceBase):
    """The methods of `Sequences` that change states."""

    @public
    def recode(self, mapping: Mapping[Any, Any]) -> Self:
        """Rename or merge states. In R: `seqrecode`.

        Parameters
        ----------
        mapping
            The new state for each old state, or for a tuple of old states. Other states do not
            change. All entries apply simultaneously, so `{"a": "b", "b": "a"}` swaps two states.
            `lc.MISSING` may be a key or a value.

        Returns
        -------
        Sequences
            Sequences of the same lengths. A numeric state that is renumbered keeps its label, and
            numeric states that are merged lose theirs.
        """
        targets = _resolve_targets(self.alphabet, mapping)
        alphabet = _build_recoded_alphabet(self.alphabet, targets)
        new_codes = [*(alphabet.get_code(state) for state in targets), alphabet.ended_code]
        lookup = np.array(new_codes, alphabet.dtype)
        return replace(self, codes=lookup[self.codes], alphabet=alphabet)

    @public
    def with_states(
        self,
        states: Alphabet | Iterable[State] | None = None,
        *,
        labels: Mapping[Any, str] | None = None,
        colors: Mapping[Any, str] | Literal["gray"] | None = None,
    ) -> Self:
        """Reorder the alphabet, add unused states to it, or set labels and colours.

        Parameters
        ----------
        states
            The new alphabet, or its states in order, including every state that occurs. By
            default, the current states.
        labels
            Labels by state.
        colors
            Colours by state, or "gray" for shades of grey that are suitable for print.

        Returns
        -------
        Sequences
            The same sequences with the new alphabet.
        """
        old = self.alphabet
        if states is None:
            requested = old
        else:
            requested = states if isinstance(states, Alphabet) else Alphabet(states)
        if isinstance(colors, str):
            validate_choice("colors", colors, ("gray", "grey"))
            colors = dict(zip(requested, build_gray_palette(len(requested)), strict=True))
        if isinstance(states, Mapping):
            labels = {**states, **(labels or {})}
        Alphabet(requested, labels=labels, colors=colors)  # validates `labels` and `colors`
        style_source = states if isinstance(states, Alphabet) else old
        alphabet = style_source.reindex(requested, labels or {}, colors or {})
        omitted_states = [
            state
            for code, state in enumerate(old)
            if state not in alphabet and (self.codes == code).any()
        ]
        if omitted_states:
            raise InputError(
                f"states leaves out {format_values(omitted_states)}, which occur.",
                hint="Add or recode them.",
            )
        new_codes = [alphabet.get_code(state) if state in alphabet else 0 for state in old]
        lookup = np.array([*new_codes, alphabet.missing_code, alphabet.ended_code], alphabet.dtype)
        return replace(self, codes=lookup[self.codes], alphabet=alphabet)

    def treat_missing(
        self,
        *,
        leading: Literal["missing", "drop"] = "missing",
        inner: Literal["missing", "drop"] = "missing",
        trailing: Literal["end", "missing"] = "end",
    ) -> Self:
        """Change the treatment of missing positions.

        In R: the `left`, `gaps` and `right` arguments of `seqdef`.

        Parameters
        ----------
        leading, inner
            For missing positions before, and between, the observed states: "missing" keeps them
            as the missing state, and "drop" removes them and shifts later states left.
        trailing
            For missing positions after the last observed state: "end" ends the sequence at that
            state, and "missing" keeps them as the missing state.

        Returns
        -------
        Sequences
            The new sequences. If any position was dropped, their times are numbered from 1.
        """
        validate_choice("leading", leading, ("missing", "drop"))
        validate_choice("inner", inner, ("missing", "drop"))
        validate_choice("trailing", trailing, ("end", "missing"))
        missing_code = self.alphabet.missing_code
        codes = np.minimum(self.codes, missing_code)
        is_missing = codes == missing_code
        is_leading = np.logical_and.accumulate(is_missing, axis=1)
        drop_mask = is_leading if leading == "drop" else np.zeros_like(is_missing)
        if inner == "drop":
            drop_mask = drop_mask | (is_missing & ~is_leading)
        times = self.times
        notes = self.notes
        if dropped_count := int((drop_mask & (self.codes == missing_code)).sum()):
            remaining_codes = codes[~drop_mask]
            codes[:] = missing_code
            codes[np.arange(len(times)) < (~drop_mask).sum(axis=1)[:, None]] = remaining_codes
            times = build_position_times(len(times))
            count_text = format_count(dropped_count, "missing cell")
            notes = (*notes, f"Dropped {count_text} and moved later states up.")
        if trailing == "end":
            mark_ended_positions(codes, self.alphabet)
        return replace(self, codes=codes, times=times, notes=notes)

    def order_of_states(self) -> Self:
        """Reduce each spell to one position. In Stata's SQ: `so`; in R: `seqdss`.

        Returns
        -------
        Sequences
            The distinct successive states: A-B-B-A becomes A-B-A.
        """
        spells = RunLengths.from_codes(self.codes, self.alphabet.ended_code)
        codes = spells.to_padded(spells.states, self.alphabet.ended_code)
        return replace(self, codes=codes, times=build_position_times(codes.shape[1]))

    def set_of_states(self) -> Self:
        """Reduce each sequence to the states that it visits. In Stata's SQ: `se`.

        Returns
        -------
        Sequences
            Each visited state once, in the alphabet's order: B-A-A-B becomes A-B.
        """
        return replace(self, codes=np.sort(self.codes, axis=1)).order_of_states()


def harmonize_states[S: RecodingMixin](seqs: S, alphabet: Alphabet) -> S:
    """Rename the states of `seqs` that differ only in case or spacing from a state of `alphabet`.

    Single letters keep their case, since "a" and "A" may be different codes.
    """
    state_by_key = {
        get_merge_key(state): state
        for state in alphabet
        if isinstance(state, str) and len(state) > 1
    }
    mapping = {
        state: state_by_key[key]
        for state in seqs.states
        if state not in alphabet and (key := get_merge_key(str(state))) in state_by_key
    }
    return seqs.recode(mapping) if mapping else seqs


def _resolve_targets(alphabet: Alphabet, mapping: Mapping[Any, Any]) -> list[State]:
    """Return the new state of each state of `alphabet`, followed by that of `MISSING`."""
    targets: list[State] = [*alphabet.states, MISSING]
    target_by_code: dict[int, State] = {}
    for sources, target in mapping.items():
        for source in sources if isinstance(sources, tuple) else (sources,):
            code = alphabet.get_code(source, "mapping")
            if target_by_code.setdefault(code, target) != target:
                raise InputError(
                    f"mapping sends {format_value(source)} to two states.", hint="Keep one."
                )
            targets[code] = MISSING if target is None else target
    if all(target is MISSING for target in targets):
        raise InputError("mapping turns every state into missing.", hint="Keep at least one.")
    return targets


def _build_recoded_alphabet(old: Alphabet, targets: list[State]) -> Alphabet:
    """Return the alphabet of `targets`, which holds the new state of each old code."""
    state_by_name = {format_label(state): state for state in targets if state is not MISSING}
    labels: dict[State, str] = {}
    colors: dict[State, str] = {}
    # `targets` has one more element than `old`, for the missing state.
    for state, label, color, target in zip(old, old.labels, old.colors, targets, strict=False):
        if target is MISSING:
            continue
        # A new state inherits the colour of the first state that it replaces entirely.
        if target not in old and format_label(state) not in state_by_name:
            colors.setdefault(target, color)
        # The old label of a numeric target may describe other people now.
        if not isinstance(target, str):
            keeps_label = target not in labels and label != format_label(state)
            labels[target] = label if keeps_label else format_label(target)
    return old.reindex(state_by_name.values(), labels, colors)
