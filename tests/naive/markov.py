"""Markov models computed directly from their definitions. Sequences are strings; "." is a gap."""

import itertools
import math
from collections import Counter

import numpy as np


def count_transitions(texts, weights, order, skip):
    """Return the weight of each history and next state. "^" pads the start, and "." a gap."""
    counts = Counter()
    for text, weight in zip(texts, weights, strict=True):
        for t, state in enumerate(text):
            observed_prefix = text[:t].rsplit(".", 1)[-1]
            if state != "." and len(observed_prefix) >= skip:
                padded = ("." if "." in text[:t] else "^") * order + observed_prefix
                counts[padded[len(padded) - order :], state] += weight
    return counts


def compute_chain_log_likelihood(texts, weights, order, skip):
    counts = count_transitions(texts, weights, order, skip)
    totals = Counter()
    for (history, _), weight in counts.items():
        totals[history] += weight
    return sum(n * math.log(n / totals[history]) for (history, _), n in counts.items())


def compute_path_probabilities(texts, initial, transitions, emissions):
    """Return the joint probability of one person's channels with each path of hidden states.

    `emissions` holds, for each channel, a mapping from state to its probability by hidden state.
    """
    probabilities = {}
    for path in itertools.product(range(len(initial)), repeat=max(map(len, texts))):
        probability = initial[path[0]] * math.prod(
            transitions[source][target] for source, target in itertools.pairwise(path)
        )
        for text, table in zip(texts, emissions, strict=True):
            pairs = zip(text, path, strict=False)
            probability *= math.prod(table[state][z] for state, z in pairs if state != ".")
        probabilities[path] = probability
    return probabilities


def compute_expected_counts(people, weights, initial, transitions, emissions):
    """Return the expected counts of initial states, transitions, and each channel's emissions."""
    initial_counts = Counter()
    transition_counts = Counter()
    emission_counts = Counter()
    for texts, weight in zip(people, weights, strict=True):
        probabilities = compute_path_probabilities(texts, initial, transitions, emissions)
        total = sum(probabilities.values())
        for path, probability in probabilities.items():
            path_weight = weight * probability / total
            initial_counts[path[0]] += path_weight
            for transition in itertools.pairwise(path):
                transition_counts[transition] += path_weight
            for channel, text in enumerate(texts):
                for state, hidden_state in zip(text, path, strict=False):
                    emission_counts[channel, hidden_state, state] += path_weight
    return initial_counts, transition_counts, emission_counts


def compute_exact_permutation_p_value(states, groups, weights):
    """Enumerate the assignments to groups of people with one state each, who keep their weights."""
    states = np.array(list(states))
    weights = weights.astype(float)
    for group in set(groups):
        weights[groups == group] /= np.exp(np.log(weights[groups == group]).mean())

    def compute_statistic(assignment):
        table = []
        for group in set(groups):
            group_weights = np.where(np.array(assignment) == group, weights, 0)
            scale = group_weights.sum() / (group_weights**2).sum()
            table.append([scale * group_weights[states == state].sum() for state in set(states)])
        expected = np.outer(np.sum(table, axis=1), np.sum(table, axis=0)) / np.sum(table)
        pairs = zip(np.ravel(table), expected.ravel(), strict=True)
        return 2 * sum(n * np.log(n / e) for n, e in pairs if n)

    assignments = set(itertools.permutations(groups))
    statistics = np.array([compute_statistic(assignment) for assignment in assignments])
    return np.mean(statistics >= compute_statistic(groups) - 1e-9)
