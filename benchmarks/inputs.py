"""Seeded inputs. They resemble real careers, and no kernel knows how they are made."""

import numpy as np
import pandas as pd

import lifecourse as lc

STATE_NAMES = np.array(["employment", "FE", "HE", "joblessness", "school", "training"])


def simulate_careers(person_count, length=72, state_count=6, mean_spell_length=12.0, seed=1):
    """State codes from a Markov chain with uneven rates, and spells of this mean length."""
    generator = np.random.default_rng(seed)
    cumulative_rates = (generator.dirichlet(np.ones(state_count - 1), state_count)).cumsum(axis=1)
    codes = np.empty((length, person_count), np.uint8)
    codes[0] = generator.integers(state_count, size=person_count)
    for t in range(1, length):
        codes[t] = codes[t - 1]
        transitioning_rows = np.flatnonzero(generator.random(person_count) < 1 / mean_spell_length)
        steps = (
            cumulative_rates[codes[t, transitioning_rows]]
            < generator.random((len(transitioning_rows), 1))
        ).sum(axis=1)
        codes[t, transitioning_rows] = (codes[t, transitioning_rows] + 1 + steps) % state_count
    return np.ascontiguousarray(codes.T)


def load_example_codes(name, columns):
    return lc.from_wide(getattr(lc.datasets, name)(), columns).codes


def simulate_distinct_careers(person_count):
    codes = np.unique(simulate_careers(person_count + person_count // 10), axis=0)
    return np.random.default_rng(0).permutation(codes)[:person_count]


def simulate_covariates(codes):
    """Six yes-or-no variables, of which three go with the sequences."""
    generator = np.random.default_rng(2)
    signals = [codes[:, t] < 3 for t in (5, 30, 60)] + [np.zeros(len(codes))] * 3
    noisy = (generator.random(len(codes)) < 0.3 + 0.3 * signal for signal in signals)
    return pd.DataFrame({f"x{i}": np.where(x, "yes", "no") for i, x in enumerate(noisy)})


def simulate_dated_spells(count):
    """Five spells for each person, one after the other, within about twelve years."""
    generator = np.random.default_rng(3)
    ends = generator.integers(20, 850, (count // 5, 5)).cumsum(axis=1)
    starts = np.column_stack([np.zeros(len(ends), int), ends[:, :-1] + 1])
    first = np.datetime64("2005-01-01") + generator.integers(365, size=(len(ends), 1))
    columns = {
        "id": np.repeat(np.arange(len(ends)), 5),
        "start": (first + starts).ravel(),
        "end": (first + ends).ravel(),
        "state": pd.Categorical.from_codes(generator.integers(6, size=ends.size), STATE_NAMES),
    }
    return pd.DataFrame(columns).sample(frac=1, random_state=0)
