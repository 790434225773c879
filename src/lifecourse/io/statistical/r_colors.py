"""Convert R's colour names, which are those of X11, to hexadecimal colours."""

import re

# The names that X11 and CSS define differently, or that CSS lacks.
_X11_COLORS = {
    "gray": "#BEBEBE", "grey": "#BEBEBE", "green": "#00FF00", "maroon": "#B03060",
    "purple": "#A020F0", "lightgoldenrod": "#EEDD82", "lightslateblue": "#8470FF",
    "navyblue": "#000080", "violetred": "#D02090",
}  # fmt: skip
# Shade 1, as in "brown1", where it differs from the unnumbered colour.
_FIRST_SHADES = {
    "antiquewhite": "#FFEFDB", "brown": "#FF4040", "burlywood": "#FFD39B",
    "cadetblue": "#98F5FF", "chocolate": "#FF7F24", "coral": "#FF7256",
    "darkgoldenrod": "#FFB90F", "darkolivegreen": "#CAFF70", "darkorange": "#FF7F00",
    "darkorchid": "#BF3EFF", "darkseagreen": "#C1FFC1", "darkslategray": "#97FFFF",
    "firebrick": "#FF3030", "goldenrod": "#FFC125", "hotpink": "#FF6EB4", "indianred": "#FF6A6A",
    "khaki": "#FFF68F", "lightblue": "#BFEFFF", "lightgoldenrod": "#FFEC8B",
    "lightpink": "#FFAEB9", "lightskyblue": "#B0E2FF", "lightsteelblue": "#CAE1FF",
    "maroon": "#FF34B3", "mediumorchid": "#E066FF", "mediumpurple": "#AB82FF",
    "olivedrab": "#C0FF3E", "orchid": "#FF83FA", "palegreen": "#9AFF9A",
    "paleturquoise": "#BBFFFF", "palevioletred": "#FF82AB", "pink": "#FFB5C5", "plum": "#FFBBFF",
    "purple": "#9B30FF", "rosybrown": "#FFC1C1", "royalblue": "#4876FF", "salmon": "#FF8C69",
    "seagreen": "#54FF9F", "sienna": "#FF8247", "skyblue": "#87CEFF", "slateblue": "#836FFF",
    "slategray": "#C6E2FF", "steelblue": "#63B8FF", "tan": "#FFA54F", "thistle": "#FFE1FF",
    "turquoise": "#00F5FF", "violetred": "#FF3E96", "wheat": "#FFE7BA",
}  # fmt: skip
# Shades 1 to 4 as multiples of shade 1, which is exact to 1 in 255 except for hotpink.
_SHADE_FACTORS = {"1": 1.0, "2": 0.932, "3": 0.804, "4": 0.548}


def convert_r_color(color: str) -> str | None:
    """Return "#RRGGBB" for a colour such as "grey50" or "#FF0000FF", or None if it is unknown."""
    if re.fullmatch(r"#[0-9A-Fa-f]{6}([0-9A-Fa-f]{2})?", color):
        return color[:7]
    from matplotlib.colors import CSS4_COLORS

    normalized = color.replace(" ", "").lower()
    name = normalized.rstrip("0123456789")
    number = normalized.removeprefix(name)
    base_color = _X11_COLORS.get(name) or CSS4_COLORS.get(name)
    if not isinstance(base_color, str):
        return None
    if not number:
        return base_color
    if name in ("gray", "grey") and int(number) <= 100:
        channels = [int(int(number) * 2.55 + 0.5)] * 3
    elif number in _SHADE_FACTORS:
        first_shade = bytes.fromhex(_FIRST_SHADES.get(name, base_color)[1:])
        channels = [round(channel * _SHADE_FACTORS[number]) for channel in first_shade]
    else:
        return None
    return "#" + bytes(channels).hex().upper()
