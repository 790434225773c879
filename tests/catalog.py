"""One call of every public function. The contract tests check them, and the sweep times them.

A context provides `SEQUENCES`, with the covariates g, h, x and region; `NAMES`, a table of names;
and `PATH`, a file to write.
"""

import inspect

import lifecourse as lc
from lifecourse import (
    cluster,
    costs,
    describe,
    discrepancy,
    events,
    markov,
    measures,
    plot,
    regression,
    strings,
    survival,
    trees,
)
from tests.deferred import PUBLIC_NAMES, Call, Covariate, Input, iterate_nodes


def build_channels(sequences):
    parity = sequences.recode({state: state % 2 for state in sequences.states})
    return lc.Channels({"a": sequences, "b": parity})


def get_item(container, key):
    return container[key]


def take_first(data, count):
    return data[:count]


SEQUENCES = Input("sequences")
NAMES = Input("names")
PATH = Input("path")
G, H, X, REGION = map(Covariate, ["g", "h", "x", "region"])

STATES = Input("states", Call(getattr, SEQUENCES, "states"))
SIMULATION_SIZE = Input("simulation_size", SEQUENCES.apply(len))
WIDE = Input("wide", SEQUENCES.call("to_wide", covariates=True))
LONG = Input("long", SEQUENCES.call("to_long"))
SPELLS = Input("spells", SEQUENCES.call("with_weights", None).call("to_spells"))
STRINGS = Input("strings", SEQUENCES.call("to_strings"))
PADDED = Input("padded", SEQUENCES.call("treat_missing", trailing="missing"))
CHANNELS = Input("channels", SEQUENCES.apply(build_channels))
COSTS = Input("costs", Call(costs.transition_rates, SEQUENCES))
SUBSTITUTION = Call(getattr, COSTS, "substitution")
OM = Input("om", Call(measures.OM, COSTS, indel=1))
DISTANCES = Input("distances", Call(lc.distances, SEQUENCES, OM))
LAZY_DISTANCES = Input("lazy_distances", Call(lc.distances, SEQUENCES, OM, store=False))
EVENTS = Input("events", Call(events.from_states, SEQUENCES, "state"))
EVENT_TABLE = Input("event_table", EVENTS.call("to_table"))
EVENT_STRINGS = Input("event_strings", EVENTS.call("to_strings"))
PATTERNS = Input("patterns", Call(events.frequent, EVENTS, top=200))
TOP_PATTERNS = Call(take_first, PATTERNS, 20)
EPISODE = Input("episode", events.Episode().node("0").wildcard("next").edge("0", "next", max_gap=6))
RULES = Input("rules", Call(events.rules, PATTERNS))
HISTORIES = Input("histories", Call(survival.time_to_state, SEQUENCES, 1))
COX = Input("cox", Call(survival.cox, HISTORIES, "g + x"))
CHAIN = Input("chain", Call(markov.chain, SEQUENCES))
HMM = Input("hmm", Call(markov.hmm, SEQUENCES, states=3, starts=1, max_iterations=5))
NAME_COLUMN = Call(get_item, NAMES, "name")
LINKED = Input("linked", Call(strings.merge, NAMES, NAMES, on={"name": 2}))


def build_calls(package, names, *arguments, **options):
    """Return a call of each function of `package` in `names`, which are separated by spaces."""
    return [Call(getattr(package, name), *arguments, **options) for name in names.split()]


def compute_distances(measure_class, *arguments, data=SEQUENCES, **options):
    return Call(lc.distances, data, Call(measure_class, *arguments, **options))


# The time of these calls is linear in the number of people.
LINEAR_CALLS = [
    Call(lc.write_table, WIDE, PATH),
    Call(lc.read_table, PATH),
    Call(lc.from_wide, WIDE, "t0:t35"),
    Call(lc.from_long, LONG, id="id", time="time", state="state"),
    Call(lc.from_spells, SPELLS, id="id", start="start", end="end", state="state"),
    Call(lc.from_strings, STRINGS),
    *map(SEQUENCES.call, ["to_wide", "to_long", "to_spells", "to_strings", "summary", "sort"]),
    *map(SEQUENCES.call, ["order_of_states", "set_of_states"]),
    SEQUENCES.call("recode", {1: 0}),
    SEQUENCES.call("coarsen", 3),
    SEQUENCES.call("refine", 2),
    SEQUENCES.call("realign", state=1),
    SEQUENCES.call("sample", 100),
    SEQUENCES.call("filter", max_missing=0.1),
    SEQUENCES.call("treat_missing", inner="drop"),
    CHANNELS.call("combine"),
    *build_calls(costs, "constant future inverse_frequency joint_rates linear profiles", SEQUENCES),
    *build_calls(costs, "rates_by_time smoothed_rates state_values transition_rates", SEQUENCES),
    Call(costs.trained, SEQUENCES, max_iterations=3, max_pairs=5000),
    *build_calls(costs, "custom features", SUBSTITUTION),
    Call(
        costs.custom_by_time, Call(dict.fromkeys, Call(getattr, SEQUENCES, "times"), SUBSTITUTION)
    ),
    Call(costs.from_table, SUBSTITUTION.call("reset_index")),
    Call(costs.correlation, {"a": COSTS, "b": COSTS}),
    *build_calls(costs, "triangle_violations repair_triangle", COSTS),
    *build_calls(describe, "distribution entropy frequencies mean_time modal", SEQUENCES, by=G),
    *build_calls(describe, "ranks transition_counts transition_rates", SEQUENCES, by=G),
    *build_calls(describe, "indicators time_in_states spells_in_states", SEQUENCES),
    *build_calls(describe, "degradation precarity insecurity", SEQUENCES, STATES),
    Call(describe.success, SEQUENCES, [0]),
    Call(describe.pattern, SEQUENCES, "0-1"),
    Call(describe.averages, SEQUENCES, X, by=G),
    Call(describe.crosstab, CHANNELS, "a", "b"),
    *build_calls(describe, "state_association indicator_association", CHANNELS),
    Call(lc.distances, SEQUENCES, OM, to="most_frequent"),
    Call(lc.alignment, SEQUENCES, OM, 0, 1),
    Call(cluster.clara, SEQUENCES, OM, 4, sample_size=200),
    Call(cluster.adjusted_rand, G, H, data=SEQUENCES),
    Call(discrepancy.over_time, SEQUENCES, G),
    Call(discrepancy.anova, LAZY_DISTANCES, G, exact=False),
    *build_calls(cluster, "quality silhouettes", LAZY_DISTANCES, G, exact=False),
    Call(cluster.mds, LAZY_DISTANCES, exact=False),
    Call(regression.logit, SEQUENCES, G, "h + x"),
    Call(regression.linear, SEQUENCES, X, "g + h"),
    *build_calls(events, "from_states transition_matrix", SEQUENCES),
    Call(events.from_table, EVENT_TABLE),
    Call(events.from_strings, EVENT_STRINGS),
    *map(EVENTS.call, ["to_table", "to_strings", "to_states"]),
    Call(events.frequent, EVENTS, top=200),
    Call(events.frequent, EVENTS, top=200, max_gap=6, counting="occurrences", max_length=3),
    Call(events.search, EVENTS, ["(0)-(1)"]),
    PATTERNS.call("by_person"),
    Call(events.discriminant, PATTERNS, G),
    Call(events.order, EVENTS),
    Call(events.parallel, {"a": EVENTS, "b": EVENTS}),
    Call(events.episodes, EVENTS, EPISODE, min_support=0.01),
    Call(events.rules, PATTERNS),
    Call(events.rules_between, TOP_PATTERNS, TOP_PATTERNS, min_support=0.001),
    Call(events.within_groups, Call(take_first, RULES, 20), G),
    Call(survival.time_to_state, SEQUENCES, 1, varying={"b": Call(get_item, CHANNELS, "b")}),
    Call(survival.time_to_event, EVENTS, "1"),
    Call(survival.spell_durations, SEQUENCES),
    Call(
        survival.read_histories,
        Call(getattr, HISTORIES, "table"),
        start="start",
        stop="stop",
        event="event",
    ),
    Call(survival.split_episodes, HISTORIES, [10, 20]),
    Call(survival.person_periods, HISTORIES),
    *build_calls(survival, "kaplan_meier nelson_aalen log_rank", HISTORIES, by=G),
    *build_calls(survival, "cox parametric discrete_time", HISTORIES, "g + x"),
    Call(survival.discrete_time, HISTORIES, "g", frailty=REGION),
    Call(survival.proportional_hazards, COX),
    Call(survival.likelihood_ratio, Call(survival.cox, HISTORIES, "g"), COX),
    Call(trees.survival, HISTORIES, "g + h + x"),
    Call(trees.survival, HISTORIES, "g + h + x", frailty="region"),
    Call(trees.mobility, SEQUENCES, "g + x"),
    Call(markov.chain, SEQUENCES, order=2),
    *build_calls(markov, "orders time_homogeneity", SEQUENCES),
    Call(markov.group_homogeneity, SEQUENCES, G),
    Call(markov.compare, [CHAIN, CHAIN]),
    Call(markov.mtd, SEQUENCES, starts=2, max_iterations=20),
    Call(markov.hmm, SEQUENCES, states=3, starts=2, max_iterations=10),
    Call(markov.mixture, SEQUENCES, 3, starts=2, max_iterations=10),
    Call(markov.hmm_mixture, SEQUENCES, 2, states=2, starts=2, max_iterations=10),
    *(model.call(name, SEQUENCES) for model in (CHAIN, HMM) for name in ("score", "predict")),
    *(model.call("simulate", SIMULATION_SIZE) for model in (CHAIN, HMM)),
    *(HMM.call(name, SEQUENCES) for name in ("paths", "posterior")),
    Call(strings.nearest, NAME_COLUMN, max_distance=2),
    Call(strings.merge, NAMES, NAMES, on={"name": 2}),
    *build_calls(strings, "summary doubtful", LINKED),
    Call(strings.distance, "Weimar", "Wismar"),
    *build_calls(plot, "distribution entropy frequent index mean_time modal", SEQUENCES, by=G),
    *build_calls(plot, "parallel transitions", SEQUENCES, by=G),
    Call(plot.averages, SEQUENCES, X, by=G),
    Call(plot.channels, CHANNELS),
    Call(plot.costs, COSTS),
    Call(plot.over_time, Call(discrepancy.over_time, Call(take_first, SEQUENCES, 500), G)),
    Call(plot.patterns, PATTERNS),
    Call(plot.pattern_residuals, Call(events.discriminant, PATTERNS, G)),
    Call(plot.event_order, Call(events.order, EVENTS)),
    Call(plot.curves, Call(survival.kaplan_meier, HISTORIES, by=G)),
    Call(plot.proportional_hazards, COX),
    *build_calls(plot, "transition_graph emissions", HMM),
]

CHANNEL_MEASURES = {"a": OM, "b": Call(measures.LCS)}

# The time of these calls is linear in the number of pairs.
QUADRATIC_CALLS = [
    *map(compute_distances, [measures.LCS, measures.LCP, measures.ReverseLCP, measures.NMS]),
    *map(compute_distances, [measures.NMSMST, measures.SVRSpell, measures.Combinadd]),
    *map(compute_distances, [measures.Euclidean, measures.ChiSquare]),
    *(compute_distances(cls, data=PADDED) for cls in (measures.Hamming, measures.DynamicHamming)),
    *(
        compute_distances(cls, COSTS)
        for cls in (measures.OM, measures.OMSpell, measures.OMSpellLength)
    ),
    compute_distances(measures.OMLocal, COSTS, expansion=0.25),
    compute_distances(measures.Hollister, COSTS, time_cost=0.25, local_cost=0.5),
    compute_distances(measures.OMTransitions, COSTS, origin_weight=0.5),
    compute_distances(measures.TWED, COSTS, stiffness=0.5),
    compute_distances(measures.SummedCosts, CHANNEL_MEASURES, data=CHANNELS),
    compute_distances(measures.SummedDistances, CHANNEL_MEASURES, data=CHANNELS),
    DISTANCES.call("to_numpy"),
    Call(lc.distance_correlation, {"a": DISTANCES, "b": DISTANCES}),
    Call(cluster.hierarchical, DISTANCES).call("cut", 4),
    Call(cluster.hierarchical, DISTANCES, method="divisive"),
    Call(cluster.pam, DISTANCES, 4),
    Call(cluster.fuzzy, DISTANCES, 3),
    *build_calls(cluster, "solutions mds representatives relative_frequency", DISTANCES),
    *build_calls(cluster, "quality silhouettes", DISTANCES, G),
    Call(cluster.robustness, DISTANCES, 3, samples=3, tie_orders=2, null_samples=2),
    Call(discrepancy.variance, DISTANCES),
    Call(discrepancy.anova, DISTANCES, G),
    Call(discrepancy.anova, LAZY_DISTANCES, G),
    Call(discrepancy.multifactor, DISTANCES, "g + x"),
    Call(trees.discrepancy, DISTANCES, "g + h + x"),
    Call(strings.distances, NAME_COLUMN),
    *build_calls(plot, "mds representatives relative_frequency", DISTANCES),
    Call(plot.dendrogram, Call(cluster.hierarchical, DISTANCES)),
    Call(plot.quality, Call(cluster.solutions, DISTANCES, [2, 3])),
    Call(plot.permutations, Call(discrepancy.anova, DISTANCES, G)),
    Call(plot.tree, Call(trees.discrepancy, DISTANCES, "g")),
    Call(lc.report.study, SEQUENCES, by="g", checks=False).call("to_html"),
]

CALLS = LINEAR_CALLS + QUADRATIC_CALLS


def find_uncalled_functions():
    """Return the names of the public functions that no call in `CALLS` uses."""
    called = {node.function for node in iterate_nodes(CALLS) if isinstance(node, Call)}
    called |= {lc.memory_budget, lc.thread_limit}  # settings, not computations
    return [
        name
        for function, name in PUBLIC_NAMES.items()
        if not (function in called or inspect.isclass(function) or name.startswith("datasets."))
    ]
