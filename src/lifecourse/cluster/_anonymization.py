"""Remove the ids and the per-person labels from a typology."""

from dataclasses import replace

import pandas as pd

from lifecourse._sample.people import People
from lifecourse.cluster._typology import Typology
from lifecourse.data.channels import from_channel_dict, to_channel_dict


def remove_ids(typology: Typology) -> Typology:
    """Return a typology that can assign new people, but has no members and no medoid ids.

    The table of types, the measure and the medoids' sequences are kept. Every saved field keeps
    its structure, so that a saved copy is a file of format version 1.
    """
    prototypes = typology.prototypes
    if prototypes is not None:
        placeholders = People.from_ids(pd.Index([f"type {name}" for name in typology.table.index]))
        channels = {
            name: channel.with_people(placeholders)
            for name, channel in to_channel_dict(prototypes.sequences).items()
        }
        prototypes = replace(prototypes, sequences=from_channel_dict(channels))
    no_people = People.from_ids(pd.Index([]))
    return Typology(
        labels=typology.labels.iloc[:0].set_axis(no_people.ids),
        table=typology.table.assign(medoid=None),
        method=typology.method,
        prototypes=prototypes,
        people=no_people,
    )
