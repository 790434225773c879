"""The forward-backward and Viterbi kernels, with one sequence in each SIMD lane.

They operate on a mixture of hidden Markov models, whose members are called components; a single
model is a mixture of one. A symbol is an observed state, or a combination of the channels' states.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lifecourse._core.numeric import TIE_TOLERANCE
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.simd import (
    allocate_workspace,
    get_lane_count,
    load,
    maximum,
    splat,
    store,
    where,
)
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray, Int32Array
from lifecourse.measures._kernels.simd_layout import fill_lanes, get_max_length

LANES = get_lane_count(np.float64)

# A filtered probability below this is pruned, which keeps the backward pass finite. It cannot
# affect the result while every transition has at least the MIN_PROBABILITY of EM.
_PRUNING_THRESHOLD = 1e-200
_RESCALE_THRESHOLD = 2.0**-332
_RESCALE_FACTOR = 2.0**664
_LOG_RESCALE_FACTOR = float(np.log(_RESCALE_FACTOR))


class SymbolRows(NamedTuple):
    """Sequences of symbols, with the length and weight of each."""

    symbols: AnyArray
    lengths: IndexArray
    weights: FloatArray


class HMMArrays(NamedTuple):
    """Probabilities or expected counts, with a first axis of components.

    `emissions` is indexed by component, hidden state and symbol.
    """

    proportions: FloatArray
    initial: FloatArray
    transitions: FloatArray
    emissions: FloatArray


class ForwardBackwardOutput(NamedTuple):
    """By row: the log-likelihood, and the posterior of each component and of each hidden state."""

    log_likelihoods: FloatArray
    memberships: FloatArray
    posterior: FloatArray

    @classmethod
    def allocate(cls, rows: SymbolRows, model: HMMArrays, *, posterior: bool = False) -> Self:
        """Return the output for rows of probability 0, which `run_forward_backward` overwrites."""
        row_count, position_count = rows.symbols.shape
        return cls(
            np.full(row_count, -np.inf),
            np.zeros((row_count, len(model.initial))),
            np.zeros((row_count if posterior else 0, position_count, *model.initial.shape)),
        )


class HMMWorkspace(NamedTuple):
    """One thread's vectors. The last three accumulate expected counts in each lane."""

    symbols: NDArray[np.uint64]
    emission_probabilities: FloatArray
    filtered: FloatArray
    backward_messages: FloatArray
    component_values: FloatArray
    scratch: FloatArray
    initial_counts: FloatArray
    transition_counts: FloatArray
    emission_counts: FloatArray

    @classmethod
    def allocate(cls, model: HMMArrays, position_count: int) -> Self:
        """Return a workspace for `model` on sequences of `position_count` positions."""
        component_count, hidden_count, symbol_count = model.emissions.shape
        return cls(
            symbols=np.zeros((position_count, LANES), np.uint64),
            emission_probabilities=allocate_workspace(
                component_count, position_count, hidden_count
            ),
            filtered=allocate_workspace(component_count, position_count, hidden_count),
            backward_messages=allocate_workspace(2, hidden_count),
            component_values=allocate_workspace(component_count),
            scratch=allocate_workspace(2),
            initial_counts=allocate_workspace(component_count, hidden_count),
            transition_counts=allocate_workspace(component_count, hidden_count, hidden_count),
            emission_counts=allocate_workspace(component_count, hidden_count, symbol_count),
        )

    def flush_counts(self, model: HMMArrays) -> HMMArrays:
        """Return the expected counts summed over the lanes, and reset the accumulators."""
        accumulators = (self.initial_counts, self.transition_counts, self.emission_counts)
        initial, transitions, emissions = (counts.sum(axis=-1) for counts in accumulators)
        for counts in accumulators:
            counts.fill(0)
        return HMMArrays(initial.sum(axis=1), initial, transitions * model.transitions, emissions)


@inlined
def _gather_emissions(
    symbols: NDArray[np.uint64], length: int, emissions: FloatArray, output: FloatArray
) -> None:
    """Store each hidden state's probability of emitting each lane's symbols."""
    for state in range(len(emissions)):
        for t in range(length):
            for lane in range(LANES):
                output[t, state, lane] = emissions[state, symbols[t, lane]]


@inlined
def _run_forward(model: HMMArrays, component: int, length: int, buffers: HMMWorkspace) -> None:
    """Filter, and store each lane's joint log-likelihood with `component` in `component_values`.

    The emission probabilities are divided by each step's normaliser, as the backward pass needs.
    """
    emissions = buffers.emission_probabilities[component]
    filtered = buffers.filtered[component]
    scratch = buffers.scratch
    transitions = model.transitions[component]
    hidden_count = model.initial.shape[1]
    zero = splat(scratch, 0)
    likelihood = splat(scratch, model.proportions[component])
    rescale_count = zero
    for t in range(length):
        offset = t * hidden_count
        previous_offset = offset - hidden_count
        total = zero
        for state in range(hidden_count):
            predicted = splat(scratch, model.initial[component, state])
            if t:
                predicted = load(filtered, previous_offset) * transitions[0, state]
                for source in range(1, hidden_count):
                    previous = load(filtered, previous_offset + source)
                    predicted = predicted + previous * transitions[source, state]
            joint = predicted * load(emissions, offset + state)
            store(filtered, offset + state, joint)
            total = total + joint
        store(scratch, 0, maximum(total, _PRUNING_THRESHOLD))
        for lane in range(LANES):
            scratch[0, lane] = 1 / scratch[0, lane]
        inverse = load(scratch, 0)
        for cell in range(offset, offset + hidden_count):
            probability = load(filtered, cell) * inverse
            is_pruned = probability < _PRUNING_THRESHOLD
            store(filtered, cell, where(is_pruned, zero, probability))
            store(emissions, cell, where(is_pruned, zero, load(emissions, cell) * inverse))
        # Rescaling by an exact power of two prevents underflow without a logarithm in each step.
        likelihood = likelihood * where(total < _PRUNING_THRESHOLD, zero, total)
        needs_rescale = likelihood < _RESCALE_THRESHOLD
        likelihood = where(needs_rescale, likelihood * _RESCALE_FACTOR, likelihood)
        rescale_count = where(needs_rescale, rescale_count + 1, rescale_count)
    store(scratch, 0, likelihood)
    store(scratch, 1, rescale_count)
    for lane in range(LANES):
        log_scale = scratch[1, lane] * _LOG_RESCALE_FACTOR
        buffers.component_values[component, lane] = np.log(scratch[0, lane]) - log_scale


@inlined
def _compute_memberships(
    rows: SymbolRows, first_row: int, values: FloatArray, output: ForwardBackwardOutput
) -> None:
    """Fill `output`, and replace the log-likelihoods in `values` with weighted posteriors."""
    for lane in range(LANES):
        row = first_row + lane
        max_value = -np.inf
        total = 0.0
        for component in range(len(values)):
            max_value = max(max_value, values[component, lane])
        if row >= len(rows.symbols) or max_value == -np.inf:
            for component in range(len(values)):
                values[component, lane] = 0
            continue
        for component in range(len(values)):
            values[component, lane] = np.exp(values[component, lane] - max_value)
            total += values[component, lane]
        output.log_likelihoods[row] = max_value + np.log(total)
        for component in range(len(values)):
            membership = values[component, lane] / total
            output.memberships[row, component] = membership
            is_significant = membership > _RESCALE_THRESHOLD
            values[component, lane] = rows.weights[row] * membership if is_significant else 0.0


@inlined
def _run_backward(model: HMMArrays, component: int, length: int, buffers: HMMWorkspace) -> None:
    """Replace the filtered probabilities with weighted posteriors, and accumulate the transitions.

    `scratch[1]` holds each lane's last position. A lane's message is 0 after that position, and
    starts there from the lane's weight.
    """
    emissions = buffers.emission_probabilities[component]
    filtered = buffers.filtered[component]
    counts = buffers.transition_counts[component]
    transitions = model.transitions[component]
    hidden_count = model.initial.shape[1]
    zero = splat(filtered, 0)
    weights = load(buffers.component_values, component)
    last_positions = load(buffers.scratch, 1)
    for state in range(2 * hidden_count):
        store(buffers.backward_messages, state, zero)
    for t in range(length - 1, -1, -1):
        offset = t * hidden_count
        terminal = where(last_positions == t, weights, zero)
        incoming = buffers.backward_messages[t & 1]
        outgoing = buffers.backward_messages[1 - (t & 1)]
        for source in range(hidden_count):
            forward = load(filtered, offset + source)
            backward = terminal
            for state in range(hidden_count):
                message = load(incoming, state)
                cell = source * hidden_count + state
                backward = backward + message * transitions[source, state]
                store(counts, cell, load(counts, cell) + forward * message)
            store(filtered, offset + source, forward * backward)
            store(outgoing, source, load(emissions, offset + source) * backward)


@inlined
def _accumulate_state_counts(component: int, length: int, buffers: HMMWorkspace) -> None:
    """Add the posteriors to the expected counts of initial states and of emissions."""
    posterior = buffers.filtered[component]
    initial_counts = buffers.initial_counts[component]
    emission_counts = buffers.emission_counts[component]
    for state in range(len(emission_counts)):
        store(initial_counts, state, load(initial_counts, state) + load(posterior, state))
    for t in range(length):
        for state in range(len(emission_counts)):
            for lane in range(LANES):
                emission_counts[state, buffers.symbols[t, lane], lane] += posterior[t, state, lane]


@kernel
def run_forward_backward(
    rows: SymbolRows,
    model: HMMArrays,
    buffers: HMMWorkspace,
    output: ForwardBackwardOutput,
    backward: bool,
) -> None:
    """Fill `output`. If `backward`, also compute the posterior and add the counts to `buffers`."""
    component_count, hidden_count = model.initial.shape
    for first_row in range(0, len(rows.symbols), LANES):
        lane_count = min(LANES, len(rows.symbols) - first_row)
        length = get_max_length(rows.lengths, first_row, lane_count)
        fill_lanes(buffers.symbols, rows.symbols, first_row, lane_count, length)
        for component in range(component_count):
            emissions = buffers.emission_probabilities[component]
            _gather_emissions(buffers.symbols, length, model.emissions[component], emissions)
            _run_forward(model, component, length, buffers)
        _compute_memberships(rows, first_row, buffers.component_values, output)
        for lane in range(lane_count):
            buffers.scratch[1, lane] = rows.lengths[first_row + lane] - 1
        for component in range(component_count if backward else 0):
            _run_backward(model, component, length, buffers)
            _accumulate_state_counts(component, length, buffers)
            posterior = buffers.filtered[component]
            for lane in range(lane_count if len(output.posterior) else 0):
                row = first_row + lane
                for t in range(length):
                    for state in range(hidden_count):
                        output.posterior[row, t, component, state] = posterior[t, state, lane]


@inlined
def _backtrack(
    scores: FloatArray, lane: int, log_transitions: FloatArray, length: int, path: AnyArray
) -> None:
    """Follow the best predecessors from the best final state. A tie selects the lowest state."""
    next_state = -1
    for t in range(length - 1, -1, -1):
        best_score = -np.inf
        best_state = 0
        for state in range(len(log_transitions)):
            log_transition = log_transitions[state, next_state] if next_state >= 0 else 0.0
            score = scores[t, state, lane] + log_transition
            if score - TIE_TOLERANCE * abs(score) > best_score:
                best_score, best_state = score, state
        path[t] = best_state
        next_state = best_state


@kernel
def run_viterbi(
    rows: SymbolRows, log_model: HMMArrays, buffers: HMMWorkspace, paths: Int32Array
) -> None:
    """Fill `paths` with each row's most probable path, given log-probabilities of 1 component."""
    log_transitions = log_model.transitions[0]
    hidden_count = log_model.initial.shape[1]
    scores = buffers.emission_probabilities[0]
    for first_row in range(0, len(rows.symbols), LANES):
        lane_count = min(LANES, len(rows.symbols) - first_row)
        length = get_max_length(rows.lengths, first_row, lane_count)
        fill_lanes(buffers.symbols, rows.symbols, first_row, lane_count, length)
        _gather_emissions(buffers.symbols, length, log_model.emissions[0], scores)
        for t in range(length):
            offset = t * hidden_count
            for state in range(hidden_count):
                best = splat(scores, -np.inf if t else log_model.initial[0, state])
                for source in range(hidden_count if t else 0):
                    previous = load(scores, offset - hidden_count + source)
                    best = maximum(best, previous + log_transitions[source, state])
                store(scores, offset + state, best + load(scores, offset + state))
        for lane in range(lane_count):
            row = first_row + lane
            _backtrack(scores, lane, log_transitions, rows.lengths[row], paths[row])
