"""Functions that read the data back from an index plot."""

from itertools import groupby

import numpy as np
from matplotlib.colors import to_rgb


def decode_image(axes, seqs):
    """Return the state code of each cell of an index plot, or -1 if it has no state's colour."""
    image = np.asarray(axes.images[0].get_array())
    pixels = image[:, :: image.shape[1] // len(seqs.times)] / 255
    state_colors = [to_rgb(color) for color in seqs.alphabet.colors]
    matches = np.isclose(pixels[:, :, None], state_colors).all(axis=3)
    return np.where(matches.any(axis=2), matches.argmax(axis=2), -1)


def decode_sequences(axes, seqs):
    """Return the rows of an index plot from top to bottom, without consecutive duplicates."""
    return [row for row, _ in groupby(decode_image(axes, seqs).tolist())]
