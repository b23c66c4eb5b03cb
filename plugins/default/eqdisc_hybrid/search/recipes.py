"""The kinds of epoch, and the order in which they take turns."""

import enum
from typing import Literal

import attrs

from eqdisc_hybrid.search.archive import CELL_WIDTH, CELLS
from eqdisc_hybrid.search.shares import Style

LAW_PRICE = 0.1
"""Of a unit of cost, in log loss: each part of a law gains far more."""
_TERM_PRICE = 0.03  # one of many like terms gains less
_LONGEST = CELLS * CELL_WIDTH


@attrs.frozen
class Recipe:
    caps: tuple[float, float]
    """The cap on cost is drawn between these."""
    inherits: bool = False
    """Whether it starts from the best forms so far."""
    grows: bool = False
    """Whether its cap is instead a little over the best form's cost, though within `caps`."""
    style: Style = attrs.field(factory=Style)
    narrowing: float = 0.0
    """The odds that it leaves out most kinds of function."""
    source: Literal["all", "corner", "rest"] = "all"
    """Its rows: any; those at one end of the data; or those on which no law holds yet."""
    rows_per_cost: float = 0.0
    """Its least count of rows, for each unit of its cap."""
    price: float | None = LAW_PRICE
    """None for the price that the host's pick will ask."""
    ambition: float = 0.0
    """Parents are drawn as this power of their cost. At 2, half are from the top fifth."""
    effort: float = 1.0
    """Its share of the usual patience and budget."""


# Long forms approximate anything and crowd out the law, and most laws in print cost under 30.
FRESH = Recipe((22, 42))
# With few kinds of function there is less to approximate with, and so room for a longer law.
NARROW = Recipe((30, 56), narrowing=1.0)
# To shorten or correct the best forms, with two terms more than FRESH has room for.
HEIR = Recipe((30, 50), inherits=True)
GROWTH = Recipe((30, _LONGEST), True, True, rows_per_cost=4, price=_TERM_PRICE, ambition=2)
# Long laws repeat one kind of term: peaks and decays; or monomials, poles and resonances.
PEAKS = Recipe(
    (_LONGEST, _LONGEST),
    style=Style.sum_of("exp"),
    rows_per_cost=1.6,
    price=_TERM_PRICE,
    ambition=2,
    effort=3,
)
POWERS = attrs.evolve(PEAKS, style=Style.sum_of("add"), rows_per_cost=1, effort=2)
# A corner is often not of one regime, so each is given up soon. On a small range a long form
# would be exact by approximation.
CORNER = Recipe(
    (14, 24),
    style=Style(without=frozenset({"tanh", "min", "max", "where"})),
    narrowing=0.7,
    source="corner",
    effort=0.25,
)
REST = Recipe((20, 44), style=Style(without=frozenset({"where"})), narrowing=0.6, source="rest")
# Where no law holds. With 30 rows for each constant, a term that gains 1% stands out.
PREDICTOR = Recipe(
    (24, _LONGEST),
    True,
    True,
    Style(tame=True, without=frozenset({"sin", "cos", "asin"}), nests=False),
    rows_per_cost=9,
    price=None,
    ambition=2,
    effort=4,
)


class Mood(enum.Enum):
    """What the residual of the best formula says of the problem."""

    SEEKING = "a law may yet be found"
    PIECEWISE = "a law holds on some of the rows"
    STUBBORN = "much structure is left, after many epochs"
    ROUGH = "much is left, and it is mostly noise"
    SETTLED = "little is left, and it is noise"
    EXACT = "only rounding error is left"


CYCLES = frozendict({
    Mood.SEEKING: (FRESH, CORNER, FRESH, HEIR, NARROW, CORNER, FRESH, HEIR, PEAKS, FRESH, CORNER,
                   NARROW, HEIR, POWERS, FRESH, CORNER, FRESH, HEIR, GROWTH, NARROW, FRESH, CORNER,
                   HEIR, FRESH, NARROW, FRESH, HEIR, CORNER, FRESH),
    Mood.PIECEWISE: (REST, CORNER, CORNER, CORNER, REST, CORNER, NARROW, CORNER, REST, HEIR, FRESH),
    Mood.STUBBORN: (PREDICTOR, FRESH, CORNER, HEIR, NARROW, PEAKS, FRESH, GROWTH, CORNER, FRESH,
                    HEIR, NARROW),
    Mood.ROUGH: (PREDICTOR, CORNER, NARROW, PREDICTOR, PREDICTOR, PEAKS, PREDICTOR, FRESH),
    Mood.SETTLED: (HEIR, NARROW, PEAKS, HEIR, FRESH, HEIR, NARROW),
    Mood.EXACT: (HEIR, CORNER, NARROW, HEIR, CORNER, REST, FRESH),
})  # fmt: skip
