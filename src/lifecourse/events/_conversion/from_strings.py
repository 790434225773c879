"""Event sequences from text."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.labels import format_label
from lifecourse._core.public_api import public
from lifecourse._sample.people import People, PerPerson
from lifecourse.events._notation import NotationParser, parse_sequences
from lifecourse.events._sequences import Events
from lifecourse.events._timeline import check_event_memory

_EXAMPLE = "(A)-3-(B,C)-2"


@public
def from_strings(
    texts: Iterable[str] | Mapping[Any, str] | pd.Series,
    *,
    weights: PerPerson = None,
    frequency_weights: bool = False,
) -> Events:
    """Parse sequences such as `(FE)-36-(FE>HE)-34`, as `Events.to_strings` and TraMineR write them.

    Brackets enclose simultaneous events, and numbers are the times between them. A leading number
    is the time of the first event, and a trailing number is the time until observation stops.

    Parameters
    ----------
    texts
        One text for each person. The index of a Series, or the keys of a mapping, are the ids.
    weights
        A Series or mapping by id, or one value for each text.
    frequency_weights
        Whether each weight is a number of identical people, and not a sampling weight.

    Returns
    -------
    Events
        The sequences, in the order of `texts`.
    """
    if isinstance(texts, str):
        texts = [texts]
    if isinstance(texts, pd.DataFrame) or not isinstance(texts, Iterable):
        raise InputError(f"texts must be a list or a Series of texts, not {type(texts).__name__}.")
    has_ids = isinstance(texts, Mapping | pd.Series)
    column = pd.Series(texts if has_ids else list(texts), dtype=object)
    people = People.from_ids(column.index).with_weights(weights, frequencies=frequency_weights)
    try:
        inverse_indices, unique_values = pd.factorize(column.fillna(""))
    except TypeError:
        raise InputError(
            "texts contains lists or other collections.",
            hint=f"Write each sequence as one text, like {_EXAMPLE}.",
        ) from None
    unique_texts = [format_label(value) for value in unique_values.tolist()]
    step_counts = np.array([text.count("(") for text in unique_texts])
    check_event_memory(int(step_counts.sum()), 120, "Parsing")
    check_event_memory(int(step_counts[inverse_indices].sum()), 32, "Storing")
    first_ids = column.index[np.unique(inverse_indices, return_index=True)[1]]
    timeline, ends, names = parse_sequences(
        NotationParser(text, f"the sequence of id {format_value(person_id)}", _EXAMPLE)
        for text, person_id in zip(unique_texts, first_ids.tolist(), strict=True)
    )
    if not names:
        raise InputError("texts contains no event.", hint=f"Write sequences like {_EXAMPLE}.")
    return Events(
        timeline.take(inverse_indices), names, people, ends[inverse_indices], timeline.get_extent()
    )
