"""The saved form of each measure and cost table, for typologies and for the digest of a store."""

from functools import cache

from lifecourse import costs, measures
from lifecourse.data.serialization import RecordSchema


@cache
def get_measure_schemas() -> tuple[RecordSchema, ...]:
    """Return the schemas. The first call imports every measure, so it is not made at import."""
    return (
        RecordSchema(
            "Costs",
            costs.Costs,
            {"substitution": "substitution", "description": "description", "indel": "indel"},
        ),
        RecordSchema(
            "CostsByTime",
            costs.CostsByTime,
            {"substitution": "substitution", "description": "description"},
        ),
        RecordSchema(
            "ChiSquare",
            measures.ChiSquare,
            {
                "step": "step",
                "overlap": "overlap",
                "windows": "windows",
                "scaled": "scaled",
                "reference": "reference",
            },
        ),
        RecordSchema("Combinadd", measures.Combinadd, {"output": "output"}),
        RecordSchema("DynamicHamming", measures.DynamicHamming, {"costs": "costs"}),
        RecordSchema(
            "Euclidean",
            measures.Euclidean,
            {"step": "step", "overlap": "overlap", "windows": "windows", "scaled": "scaled"},
        ),
        RecordSchema("Hamming", measures.Hamming, {"costs": "costs"}),
        RecordSchema(
            "Hollister",
            measures.Hollister,
            {"costs": "costs", "time_cost": "time_cost", "local_cost": "local_cost"},
        ),
        RecordSchema("LCP", measures.LCP, {}),
        RecordSchema("LCS", measures.LCS, {}),
        RecordSchema(
            "NMS", measures.NMS, {"length_weights": "length_weights", "proximity": "proximity"}
        ),
        RecordSchema(
            "NMSMST", measures.NMSMST, {"length_weights": "length_weights", "power": "power"}
        ),
        RecordSchema("OM", measures.OM, {"costs": "costs", "indel": "indel", "band": "band"}),
        RecordSchema(
            "OMLocal",
            measures.OMLocal,
            {"costs": "costs", "expansion": "expansion", "context": "context"},
        ),
        RecordSchema(
            "OMSpell",
            measures.OMSpell,
            {"costs": "costs", "indel": "indel", "expansion": "expansion", "power": "power"},
        ),
        RecordSchema(
            "OMSpellLength",
            measures.OMSpellLength,
            {"costs": "costs", "indel": "indel", "link": "link", "power": "power"},
        ),
        RecordSchema(
            "OMTransitions",
            measures.OMTransitions,
            {
                "costs": "costs",
                "indel": "indel",
                "origin_weight": "origin_weight",
                "transition_cost": "transition_cost",
                "previous": "previous",
                "repeat_ends": "repeat_ends",
                "rates": "rates",
            },
        ),
        RecordSchema("ReverseLCP", measures.ReverseLCP, {}),
        RecordSchema(
            "SVRSpell",
            measures.SVRSpell,
            {"length_weights": "length_weights", "power": "power", "proximity": "proximity"},
        ),
        RecordSchema(
            "SummedCosts", measures.SummedCosts, {"measures": "measures", "weights": "weights"}
        ),
        RecordSchema(
            "SummedDistances",
            measures.SummedDistances,
            {"measures": "measures", "weights": "weights"},
        ),
        RecordSchema(
            "TWED",
            measures.TWED,
            {"costs": "costs", "stiffness": "stiffness", "penalty": "penalty"},
        ),
    )
