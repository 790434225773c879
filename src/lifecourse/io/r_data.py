"""Read data frames from R's .rds and .rda files, which rdata parses."""

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, suggest_choice
from lifecourse._core.messages import Argument
from lifecourse._core.optional import import_optional
from lifecourse.io.read_options import ReadOptions
from lifecourse.io.statistical.r_columns import RColumnCollector, get_unused_name
from lifecourse.io.statistical.r_objects import RNode
from lifecourse.io.statistical.stslist import convert_stslist
from lifecourse.io.statistical.text_decoding import TextDecoder
from lifecourse.io.statistical.value_labels import build_labelled_table


def read_r_file(options: ReadOptions) -> pd.DataFrame:
    """Read a data frame or a TraMineR sequence object, with its dates, factors and labels."""
    import_optional("rdata", extra="r", purpose="Reading R files")
    from lifecourse.io.statistical.r_parser import parse_r_file

    parsed = parse_r_file(options.content_path)
    decoder = TextDecoder(options, parsed.extra.encoding)
    frame = _select_frame(RNode(parsed.object, decoder), options)
    row_names = _get_row_names(frame)
    collector = RColumnCollector(len(row_names), options.notes)
    collector.add_frame(frame)

    columns = collector.columns
    if "stslist" in frame.classes:
        table = convert_stslist(pd.DataFrame(columns), row_names, frame, options.notes)
    else:
        if not np.array_equal(row_names, np.arange(len(row_names)) + 1):
            columns = {get_unused_name("row.names", columns): row_names, **columns}
        table = build_labelled_table(columns, collector.value_labels, options)
    decoder.report_guesses()
    return table


def _get_row_names(frame: RNode) -> pd.Series:
    names = frame.get_attribute_values("row.names")
    if len(names) == 2 and names[0] is None:  # R stores the names 1 to n as c(NA, -n)
        return pd.Series(np.arange(abs(names[1])) + 1)
    return pd.Series(names)


def _select_frame(root: RNode, options: ReadOptions) -> RNode:
    """Return the only data frame in the file, or the one that `options.sheet` names."""
    objects = {"": root} if "data.frame" in root.classes else root.get_named_elements()
    frames = {name: node for name, node in objects.items() if "data.frame" in node.classes}
    if not frames:
        raise InputError(f"{options.path} holds no data frame.", hint="Save one with saveRDS().")
    if options.sheet is None and len(frames) == 1:
        return next(iter(frames.values()))
    if options.sheet not in frames:
        contents = "several data frames"
        if options.sheet is not None:
            contents = f"no {format_value(options.sheet)}"
        suggestion = suggest_choice(options.sheet or "", frames)
        raise InputError(
            f"{options.path} holds {contents}.",
            hint=t"Name one with {Argument('sheet')}. {suggestion}",
        )
    return frames[str(options.sheet)]
