"""The measures and cost schemes that a study selects by name."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

from lifecourse import costs, measures
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import suggest_choice
from lifecourse._core.messages import Argument
from lifecourse.costs._matrix import Costs
from lifecourse.data.sequences import Sequences
from lifecourse.report._script import Call


@dataclass(frozen=True)
class MeasurePreset:
    """How to construct a measure.

    Attributes
    ----------
    build_call
        Returns the constructor call for a cost matrix and an indel cost, of which it may use none.
    costs
        Whether the measure takes a cost matrix.
    accepts_indel
        Whether it takes an indel cost.
    """

    build_call: Callable[[Any, float | None], Call[Any]]
    costs: Literal["required", "optional", "unused"] = "unused"
    accepts_indel: bool = False


def _with_indel(build_call: Callable[[Costs, float | None], Call[Any]]) -> MeasurePreset:
    return MeasurePreset(build_call, "required", accepts_indel=True)


def _with_costs(build_call: Callable[[Costs], Call[Any]]) -> MeasurePreset:
    return MeasurePreset(lambda matrix, _: build_call(matrix), "required")


def _without_costs(build_call: Callable[[], Call[Any]]) -> MeasurePreset:
    return MeasurePreset(lambda *_: build_call())


# The functions defer each attribute lookup, so that only the selected module is imported.
MEASURE_PRESETS: dict[str, MeasurePreset] = {
    "om": _with_indel(lambda matrix, indel: Call(measures.OM, matrix, indel=indel)),
    "om-spell": _with_indel(lambda matrix, indel: Call(measures.OMSpell, matrix, indel=indel)),
    "om-spell-length": _with_indel(
        lambda matrix, indel: Call(measures.OMSpellLength, matrix, indel=indel)
    ),
    "om-transitions": _with_indel(
        lambda matrix, indel: Call(measures.OMTransitions, matrix, origin_weight=0.5, indel=indel)
    ),
    "om-local": _with_costs(lambda matrix: Call(measures.OMLocal, matrix, expansion=0.25)),
    "hollister": _with_costs(
        lambda matrix: Call(measures.Hollister, matrix, time_cost=0.25, local_cost=0.5)
    ),
    "twed": _with_costs(lambda matrix: Call(measures.TWED, matrix, stiffness=0.5)),
    "hamming": MeasurePreset(
        lambda matrix, _: (
            Call(measures.Hamming) if matrix is None else Call(measures.Hamming, matrix)
        ),
        "optional",
    ),
    "dynamic-hamming": _without_costs(lambda: Call(measures.DynamicHamming)),
    "lcs": _without_costs(lambda: Call(measures.LCS)),
    "lcp": _without_costs(lambda: Call(measures.LCP)),
    "reverse-lcp": _without_costs(lambda: Call(measures.ReverseLCP)),
    "nms": _without_costs(lambda: Call(measures.NMS)),
    "nmsmst": _without_costs(lambda: Call(measures.NMSMST)),
    "svr-spell": _without_costs(lambda: Call(measures.SVRSpell)),
    "chi-square": _without_costs(lambda: Call(measures.ChiSquare)),
    "euclidean": _without_costs(lambda: Call(measures.Euclidean)),
}

COST_PRESETS: dict[str, Callable[[Sequences], Call[Any]]] = {
    "rates": lambda seqs: Call(costs.transition_rates, seqs),
    "rates-without-stays": lambda seqs: Call(costs.transition_rates, seqs, stays=False),
    "constant": lambda seqs: Call(costs.constant, seqs),
    "linear": lambda seqs: Call(costs.linear, seqs),
    "values": lambda seqs: Call(costs.state_values, seqs),
    "joint-rates": lambda seqs: Call(costs.joint_rates, seqs),
    "percentages": lambda seqs: Call(costs.profiles, seqs),
    "relative-residuals": lambda seqs: Call(costs.profiles, seqs, kind="relative_residuals"),
    "pearson-residuals": lambda seqs: Call(costs.profiles, seqs, kind="pearson_residuals"),
    "chi-square": lambda seqs: Call(costs.profiles, seqs, kind="chi_square"),
    "future": lambda seqs: Call(costs.future, seqs),
    "inverse-frequency": lambda seqs: Call(costs.inverse_frequency, seqs),
    "log-inverse-frequency": lambda seqs: Call(costs.inverse_frequency, seqs, log=True),
    "trained": lambda seqs: Call(costs.trained, seqs),
}

_ALIASES = {  # mostly TraMineR's names
    "trate": "rates",
    "transitionrates": "rates",
    "flat": "constant",
    "indels": "inverse-frequency",
    "indelslog": "log-inverse-frequency",
    "ham": "hamming",
    "dhd": "dynamic-hamming",
    "omloc": "om-local",
    "omslen": "om-spell-length",
    "omstran": "om-transitions",
    "rlcp": "reverse-lcp",
    "chi2": "chi-square",
    "euclid": "euclidean",
}


def resolve_preset_name(parameter: str, name: str, preset_names: Collection[str]) -> str:
    """Return the preset that `name` or its alias denotes, ignoring letter case and punctuation."""
    key = "".join(filter(str.isalnum, str(name).lower()))
    preset_name_by_key = _ALIASES | {preset.replace("-", ""): preset for preset in preset_names}
    if preset_name_by_key.get(key) not in preset_names:
        raise InputError(
            t"{Argument(parameter, name)} is not known.", hint=suggest_choice(name, preset_names)
        )
    return preset_name_by_key[key]
