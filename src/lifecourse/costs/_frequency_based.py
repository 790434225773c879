"""Indel and substitution costs from the inverse frequencies of the states."""

import numpy as np

from lifecourse._core.numeric import to_proportions
from lifecourse._core.public_api import public
from lifecourse.costs._matrix import Costs, build_costs
from lifecourse.data.counts import count_states_by_position
from lifecourse.data.sequences import Sequences, validate_sequences


@public
def inverse_frequency(seqs: Sequences, *, log: bool = False) -> Costs:
    """Give a state in the proportion f of all cells the indel cost 1 / f.

    As in TraMineR, the cells after a sequence's end count in the total. A state that never occurs
    has the cost of the least frequent one. In R: `seqcost(method="INDELS")` and "INDELSLOG".

    Parameters
    ----------
    seqs
        The sequences from which the weighted frequencies are estimated.
    log
        Whether the indel cost is ln(2 / (1 + f)) instead.

    Returns
    -------
    Costs
        The indel costs, which measures use by default, and substitution costs that are the sum of
        the two states' indel costs.

    References
    ----------
    Studer and Ritschard (2016), Journal of the Royal Statistical Society A.
    """
    validate_sequences(seqs)
    distinct = seqs.distinct
    code_count = seqs.alphabet.ended_code + 1
    counts = count_states_by_position(distinct.codes, distinct.weights, code_count)
    proportions = to_proportions(counts.sum(axis=0))[:-1]
    if log:
        indel = np.log(2 / (1 + proportions))
        description = "logarithmic inverse state frequencies"
    else:
        min_proportion = proportions[proportions > 0].min(initial=1)
        indel = 1 / np.where(proportions > 0, proportions, min_proportion)
        description = "inverse state frequencies"
    indel = np.where(indel > 0, indel, np.log(2))  # with only one state, any positive cost is valid
    return build_costs(seqs, indel[:, None] + indel, description, indel=indel)
