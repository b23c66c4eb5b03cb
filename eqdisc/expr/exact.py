"""Numbers that have a name: small ratios, multiples of pi, and their square roots."""

import math
from bisect import bisect
from functools import cache
from itertools import product

import attrs

_PARTS = (*range(1, 13), 15, 16, 24, 32)
_ROOT_PARTS = (1, 2, 3, 4, 5, 8)
_SAME = 1e-15
# A name costs what it took to find it: its chances must add up to about 1 over the whole table.
_NAME_NATS, _PI_NATS, _ROOT_NATS = 0.5, 2.0, 2.5
_PART_NATS = 1.5  # times the log of the numerator and of the denominator


@attrs.frozen
class ExactNumber:
    """`numerator / denominator * pi**pi_power`, or the square root of that."""

    numerator: int
    denominator: int = 1
    pi_power: int = 0
    root: bool = False

    @property
    def value(self) -> float:
        value = self.numerator / self.denominator * math.pi**self.pi_power
        return math.sqrt(value) if self.root else value

    @property
    def nats(self) -> float:
        """The length of this name in a code that favours simple numbers.

        A plain fraction that is not a half also pays for being one of those with its denominator.
        """
        ratio = _PART_NATS * math.log(self.numerator * self.denominator)
        ratio += math.log(self.denominator) * (self.denominator > 2 and not self.pi_power)
        return _NAME_NATS + ratio + _PI_NATS * abs(self.pi_power) + _ROOT_NATS * self.root


@cache
def _table() -> tuple[list[float], list[ExactNumber]]:
    numbers = [ExactNumber(*parts) for parts in product(_PARTS, _PARTS, range(-2, 3))]
    numbers += [
        ExactNumber(*parts, root=True) for parts in product(_ROOT_PARTS, _ROOT_PARTS, (-1, 0, 1))
    ]
    cheapest = {f"{n.value:.12g}": n for n in sorted(numbers, key=lambda n: -n.nats)}
    ordered = sorted(cheapest.values(), key=lambda n: n.value)
    return [number.value for number in ordered], ordered


def exact_near(value: float, distance: float) -> list[ExactNumber]:
    """The named numbers within `distance` of `abs(value)`."""
    values, numbers = _table()
    return numbers[bisect(values, abs(value) - distance) : bisect(values, abs(value) + distance)]


def exact_name(value: float) -> ExactNumber | None:
    """The name of `abs(value)`, if it has one to rounding error."""
    return next(iter(exact_near(value, _SAME * abs(value))), None)
