"""Distances between two strings, by their definitions. `s(a, b)` is the substitution cost."""

import functools
import math
from collections import Counter
from itertools import combinations, groupby


def edit(n, m, delete, insert, substitute):
    """`delete(i, j)` is the cost of deleting x[i] after j states of y; `insert` mirrors it."""

    @functools.cache
    def cost(i, j):
        options = [0.0] if i == j == 0 else []
        if i:
            options.append(cost(i - 1, j) + delete(i - 1, j))
        if j:
            options.append(cost(i, j - 1) + insert(j - 1, i))
        if i and j:
            options.append(cost(i - 1, j - 1) + substitute(i - 1, j - 1))
        return min(options)

    return [cost(i, j) for i in range(n + 1) for j in range(m + 1)][-1]


def om(x, y, s, indel, band=math.inf):
    radius = band + abs(len(x) - len(y))
    return edit(
        len(x),
        len(y),
        lambda i, _: indel(x[i]),
        lambda j, _: indel(y[j]),
        lambda i, j: s(x[i], y[j]) if abs(i - j) <= radius else math.inf,
    )


def lcp(x, y):
    return len(x) + len(y) - 2 * max(k for k in range(len(x) + 1) if y.startswith(x[:k]))


def spells(x):
    return [(state, len(list(run))) for state, run in groupby(x)]


def localized(x, y, s, fixed, local, first):
    """The neighbours are the states at `first` and `first + 1` from the current position."""

    def compute_indel(state, other, position):
        neighbors = (
            other[min(max(position - 1 + k, 0), len(other) - 1)] for k in (first, first + 1)
        )
        return fixed + local * sum(s(state, neighbour) for neighbour in neighbors) / 2

    return edit(
        len(x),
        len(y),
        lambda i, j: compute_indel(x[i], y, j),
        lambda j, i: compute_indel(y[j], x, i),
        lambda i, j: s(x[i], y[j]),
    )


def spell_length(x, y, s, indel, link, power=0.5):
    u, v = ([d**-power for _, d in spells(z) for _ in range(d)] for z in (x, y))
    return edit(
        len(x),
        len(y),
        lambda i, _: indel * u[i],
        lambda j, _: indel * v[j],
        lambda i, j: s(x[i], y[j]) * link(u[i], v[j]),
    )


def om_spell(x, y, s, indel, e):
    x, y = spells(x), spells(y)

    def substitute(i, j):
        (a, t), (b, u) = x[i], y[j]
        return e * abs(t - u) if a == b else s(a, b) + e * (t + u - 2)

    return edit(
        len(x),
        len(y),
        lambda i, _: indel + e * (x[i][1] - 1),
        lambda j, _: indel + e * (y[j][1] - 1),
        substitute,
    )


def twed(x, y, s, nu, penalty):
    return s(x[0], y[0]) + edit(
        len(x) - 1,
        len(y) - 1,
        lambda i, _: s(x[i], x[i + 1]) + nu + penalty,
        lambda j, _: s(y[j], y[j + 1]) + nu + penalty,
        lambda i, j: s(x[i + 1], y[j + 1]) + s(x[i], y[j]) + 2 * nu * abs(i - j),
    )


def vector_distance(x, y, vector):
    a, b = vector(x), vector(y)
    return math.sqrt(sum((a[key] - b[key]) ** 2 for key in a.keys() | b.keys()))


def embeddings(elements):
    return [
        subsequence
        for k in range(1, len(elements) + 1)
        for subsequence in combinations(elements, k)
    ]


def subsequence_counts(x):
    return Counter(embeddings(x))


def subsequence_durations(x):
    vector = Counter()
    for subsequence in embeddings(spells(x)):
        vector[tuple(state for state, _ in subsequence)] += sum(
            duration for _, duration in subsequence
        )
    return vector


def window_proportions(x, step):
    windows = [x[start : start + step] for start in range(0, len(x), step)]
    return Counter({(k, a): w.count(a) / len(w) for k, w in enumerate(windows) for a in w})
