"""The optimal edit script between two sequences."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.public_api import public
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import run_interruptibly
from lifecourse.costs._traceback import (
    DELETE,
    INSERT,
    allocate_traceback_workspace,
    trace_alignment,
)
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.measures._lcs_lcp import LCS
from lifecourse.measures._optimal_matching import OM
from lifecourse.pairwise.batch import build_batch


@public
def alignment(
    seqs: Sequences, measure: OM | LCS, first: Hashable, second: Hashable
) -> pd.DataFrame:
    """Find the edits of minimum total cost that turn one person's sequence into another's.

    The costs sum to the distance. In R: `seqalign`.

    Parameters
    ----------
    seqs
        The sequences.
    measure
        `OM` without a band, or `LCS`.
    first, second
        The ids of the sequence that is edited and of the sequence that results.

    Returns
    -------
    pandas.DataFrame
        A row for each `operation` (match, substitute, delete or insert), with the time and state
        in each sequence, and the `cost`.
    """
    validate_sequences(seqs)
    if not (isinstance(measure, LCS) or (isinstance(measure, OM) and measure.band is None)):
        raise InputError(
            f"alignment takes the measures OM, without a band, and LCS, not {measure}."
        )
    rows = seqs.people.get_row_indices([first, second], "The pair")
    x, y = (seqs.codes[row, : seqs.row_lengths[row]].copy() for row in rows)
    check_memory(float(len(x) * len(y)), job="The alignment", hint="Use a longer time step.")
    substitution, indels = measure.get_cost_tables(build_batch(seqs))
    totals, backpointers, path = allocate_traceback_workspace(len(x), len(y))
    step_count = run_interruptibly(
        lambda: trace_alignment(x, y, substitution, indels, 1.0, totals, backpointers, path),
        description="Aligning",
    )
    path = path[:step_count][::-1]

    states = seqs.alphabet.to_index(missing=True).to_numpy(object)
    columns: dict[str, Any] = {}
    aligned_codes = {}
    for name, codes, gap_operation in (("first", x, INSERT), ("second", y, DELETE)):
        is_gap = path == gap_operation
        positions: Any = np.where(is_gap, -1, np.cumsum(~is_gap) - 1)  # -1 selects the padding
        aligned_codes[name] = np.append(codes, 0)[positions]
        columns[f"{name}_time"] = np.append(seqs.times.to_numpy(object), [None])[positions]
        columns[f"{name}_state"] = np.where(is_gap, None, states[aligned_codes[name]])
    first_codes, second_codes = aligned_codes.values()
    conditions = [path == DELETE, path == INSERT, first_codes == second_codes]
    operations = np.select(conditions, ["delete", "insert", "match"], "substitute")
    costs = np.select(
        conditions,
        [indels[first_codes], indels[second_codes], 0],
        substitution[first_codes, second_codes],
    )
    return pd.DataFrame({"operation": operations, **columns, "cost": costs})
