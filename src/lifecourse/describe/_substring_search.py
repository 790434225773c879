"""Search each sequence for a substring of consecutive states."""

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse.data.constructors.strings import parse_sequence
from lifecourse.data.sequences import Sequences, validate_sequences


@public
def pattern(seqs: Sequences, text: str) -> pd.DataFrame:
    """Count the occurrences of a substring of states. In Stata's SQ: `sqallpos` and `sqfirstpos`.

    Matches are taken from the left and do not overlap. They need not cover complete spells.

    Parameters
    ----------
    seqs
        The sequences. To search a time window or the order of states, pass `seqs.window(...)` or
        `seqs.order_of_states()`.
    text
        The substring, in any notation that `from_strings` reads, such as "1 5:2 1" or "A-B".

    Returns
    -------
    DataFrame
        By id, the `count` of matches and the position of the `first` (from 1; 0 if none).
    """
    validate_sequences(seqs)
    if not isinstance(text, str) or not text.strip():
        raise InputError(
            t"{Argument('text', text)} must be a pattern of states, such as 'A-B' or 'A:2 B'."
        )
    # Trailing full stops in a pattern match missing positions; they do not end the pattern.
    parsed_codes = parse_sequence(text, seqs.alphabet).codes[0]
    pattern_codes = np.minimum(parsed_codes, seqs.alphabet.missing_code)
    columns = np.ascontiguousarray(seqs.codes.T)
    start_count = max(0, len(seqs.times) - len(pattern_codes) + 1)
    is_match = np.ones((start_count, len(seqs)), bool)
    for offset, code in enumerate(pattern_codes):
        is_match &= columns[offset : offset + start_count] == code
    match_counts = np.zeros(len(seqs), np.intp)
    first_positions = np.zeros(len(seqs), np.intp)
    previous_stops = np.zeros(len(seqs), np.intp)
    for start, row_mask in enumerate(is_match):
        rows = np.flatnonzero(row_mask)
        rows = rows[previous_stops[rows] <= start]
        first_positions[rows[match_counts[rows] == 0]] = start + 1
        match_counts[rows] += 1
        previous_stops[rows] = start + len(pattern_codes)
    return pd.DataFrame({"count": match_counts, "first": first_positions}, seqs.ids)
