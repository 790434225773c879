"""The inputs of the files in `version_1.json.gz`, which lifecourse 0.1.0 wrote.

Only the public API is used, so that release can run this module as a script to write the archive.
Never write it with a later release: it exists to detect changes of the saved formats.
"""

import base64
import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import lifecourse as lc
from lifecourse import measures as m

ARCHIVE_PATH = Path(__file__).with_name("version_1.json.gz")
WORK = ["AABBCC", "AAABCC", "ABBBBC", "CCBBAA", "CCCBAA", "CBBAAA", "BBBBBB", "AABBCC", "ACACAC"]
FAMILY = ["SSSMMM", "SSMMMM", "SSSSSM", "MMMSSS", "MMSSSS", "MMMMMM", "SSSSSS", "SMMMMM", "SMSMSM"]


def make_sequences(rows=WORK, times=range(6), **options):
    ids = pd.Index([f"p{index}" for index in range(len(rows))], name="id")
    table = pd.DataFrame([list(row) for row in rows], ids, times)
    return lc.from_wide(table.mask(table == "."), list(times), **options)


def make_cases():
    """Return the sequences, measure and normalisation of each case, by name."""
    seqs = make_sequences()
    family = make_sequences(FAMILY)
    channels = lc.Channels({"work": seqs, "family": family})
    costs = lc.costs.constant(seqs, 1.5)
    by_channel = {"work": m.OM(costs), "family": m.OM(lc.costs.constant(family, 2))}
    proximity = pd.DataFrame(0.25 + 0.75 * np.eye(3), list("ABC"), list("ABC"))
    measures = {
        "ChiSquare": m.ChiSquare(step=2),
        "ChiSquare overall": m.ChiSquare(windows=[(1, 3), (4, 6)], reference="overall"),
        "Combinadd": m.Combinadd(),
        "DynamicHamming": m.DynamicHamming(),
        "Euclidean": m.Euclidean(step=2, overlap=True, scaled=True),
        "Hamming": m.Hamming(costs),
        "Hollister": m.Hollister(costs, time_cost=0.5, local_cost=0.25),
        "LCP": m.LCP(),
        "LCS": m.LCS(),
        "NMS": m.NMS(length_weights=[1, 2, 3, 4, 5, 6], proximity=proximity),
        "NMSMST": m.NMSMST(power=2),
        "OM": m.OM(costs, indel=1, band=3),
        "OM indel by state": m.OM(costs, indel={"A": 1, "B": 2, "C": 1.5}),
        "OM transition costs": m.OM(lc.costs.transition_rates(seqs)),
        "OMLocal": m.OMLocal(costs, expansion=0.25),
        "OMSpell": m.OMSpell(costs, expansion=0.25),
        "OMSpellLength": m.OMSpellLength(costs, link="smaller"),
        "OMTransitions": m.OMTransitions(costs, origin_weight=0.5, transition_cost="rate"),
        "ReverseLCP": m.ReverseLCP(),
        "SVRSpell": m.SVRSpell(power=0.5),
        "TWED": m.TWED(costs, stiffness=0.5),
    }
    cases = {name: (seqs, measure, None) for name, measure in measures.items()}
    cases["SummedCosts"] = channels, m.SummedCosts(by_channel), None
    cases["SummedDistances"] = (
        channels,
        m.SummedDistances(by_channel, weights={"work": 1, "family": 2}),
        None,
    )
    for rule in ("auto", "max_distance", "yujian_bo", "geometric_mean", "longer", "longest"):
        cases[f"normalize {rule}"] = seqs, m.OM(costs), rule
    variants = {
        "sampling weights": make_sequences(weights=np.arange(1, 10) / 4),
        "frequency weights": make_sequences(weights=np.arange(1, 10), frequency_weights=True),
        "gaps": make_sequences([*WORK, "A.BB..", "CC.BA."]),
        "periods": make_sequences(times=pd.period_range("2001-01", periods=6, freq="M")),
        "named types": seqs,
        "clara": seqs,
        "hierarchical": seqs,
    }
    return cases | {name: (data, m.LCS(), None) for name, data in variants.items()}


def fit_typology(name, distances):
    if name == "clara":
        return lc.cluster.clara(distances.sequences, distances.measure, 3, sample_size=6, seed=1)
    if name == "hierarchical":
        return lc.cluster.hierarchical(distances).cut(3)
    typology = lc.cluster.pam(distances, 3)
    if name == "named types":
        return typology.named({1: "Early", 2: "Später", 3: "Other"})
    return typology


def write_archive():
    archive = {}
    for name, (seqs, measure, normalize) in make_cases().items():
        with tempfile.TemporaryDirectory() as directory:
            store = Path(directory, "store")
            distances = lc.distances(seqs, measure, normalize=normalize, store=store)
            typology = fit_typology(name, distances)
            typology.save(Path(directory, "typology.json"))
            archive[name] = {
                "typology": Path(directory, "typology.json").read_text("utf-8"),
                "assigned_types": typology.assign(seqs).tolist(),
                "manifest": (store / "store.json").read_text("utf-8"),
                "values": base64.b64encode((store / "distances.npy").read_bytes()).decode(),
            }
    ARCHIVE_PATH.write_bytes(gzip.compress(json.dumps(archive).encode(), mtime=0))


if __name__ == "__main__":
    write_archive()
