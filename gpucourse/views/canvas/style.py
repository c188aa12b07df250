"""One look for every picture. The hues are Okabe and Ito's, which colour-blind readers can tell apart."""

from matplotlib.colors import to_hex, to_rgb

BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#d55e00"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
YELLOW = "#f0e442"
HUES = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, YELLOW)

INK = "#222222"
GREY = "#666666"
RULE = "#bbbbbb"
FAINT = "#e0e0e0"  # a ground for other marks
IDLE = "#929292"  # a mark in its own right, so it has a contrast of 3 to 1 with the page in both themes
WHITE = "#ffffff"

WIDTH = 860  # pixels: what fits beside JupyterLab's file browser on a laptop
NARROW_WIDTH = 380  # of a chart that is drawn for a phone
MARGIN = 14


def tint(color: str, strength: float) -> str:
    """The colour, thinned with white."""
    red, green, blue = (1 - strength * (1 - channel) for channel in to_rgb(color))
    return to_hex((red, green, blue))


def hue(number: int) -> str:
    return HUES[number % len(HUES)]
