"""The miss rates that the papers print. Nothing here is a result of ours."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Printed:
    """A method's printed miss rate in percent, and the name of its published `detections`."""

    method: str
    mr: float
    detections: str | None = None
    remark: str = ""


@dataclass(frozen=True)
class Comparison:
    """Printed figures that share a protocol and KAIST's original or improved test labels."""

    title: str
    labels: Literal["original", "improved"]
    protocol: str
    rows: tuple[Printed, ...]
    remark: str = ""


TABLES = {
    "thesis-summary": (
        Comparison(
            "König 2017, section 7.4: KAIST test, Reasonable",
            "original",
            "thesis-reasonable",
            (
                Printed(
                    "Fusion RPN + BDF",
                    29.83,
                    "fusion-rpn-bf",
                    "its published file has 1,523 hits where the thesis reports 1,365, so it is "
                    "not the thesis's exact output.",
                ),
                Printed("Fusion RPN", 35.50),
                Printed("Halfway Fusion", 36.22, "halfway-fusion", "Table 6.6 prints 36.99."),
                Printed("Checkerboards+T+THOG", 39.12),
                Printed("ACF+T+THOG, tuned", 42.57),
                Printed("Late Fusion CNN", 43.80),
                Printed(
                    "ACF+T+THOG", 54.40, "acf-t-thog", "section 7.2 prints 54.40, and 7.4 54.50."
                ),
            ),
            "The thesis does not print its whole protocol; thesis-reasonable is inferred.",
        ),
        Comparison(
            "The same detections on the improved labels, as printed in MLPD's README",
            "improved",
            "devkit-reasonable",
            (
                Printed("Fusion RPN + BDF", 18.29, "fusion-rpn-bf"),
                Printed("Halfway Fusion", 25.75, "halfway-fusion"),
                Printed("ACF+T+THOG", 47.32, "acf-t-thog"),
            ),
        ),
    ),
}
