"""A unit, read from text. Only single names go to a library, so no text is evaluated."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import attrs
lazy import pint
lazy import pint_cf

from eqdisc.errors import OptionError

_FACTOR = re.compile(
    r"\s*(?P<sign>[*/.·]?)\s*(?:(?P<open>\()|"
    r"(?P<base>\)|[%‰°]|[^\W\d]+|(?:10{0,20}(?:\.0*)?|0\.0{0,20}1)(?:[eE][-+]?\d\d?)?(?!\d))"
    r"(?:(?:\s*(?:\^|\*\*)\s*)?(?P<bracket>[({])?"
    r"(?P<power>[-+]?\d{1,2}(?:\.\d+)?(?!\d))(?(bracket)[)}]))?)\s*"
)
_ASCII = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻\u2212º", "0123456789--°")
_DEGREES = r"(?i)(?:\bdeg(?:rees?)?\.?|°)[ _]?"
# What people write that the libraries lack, or read otherwise: to pint, `mb` is a millibarn.
_SPELLINGS = {
    _DEGREES + r"c(?:elsius|entigrade)?\b|℃": "degC",
    _DEGREES + r"f(?:ahrenheit)?\b": "degF",
    _DEGREES + r"k(?:elvin)?\b": "K",
    _DEGREES + r"(?:[nesw]|north|east|south|west)$": "degree",
    r"(?i)^(?:-|none|unitless|fraction|\(?0 ?- ?1\)?)$": "",
    r"(?i)\bper ?mill?e?\b": "permille",
    r"\bper\b": "/",
    r"\bmb\b": "mbar",
    r"\bgpm\b": "m",
    r"\bAU\b": "au",
}
_CLIMATE_FIRST = ("ppt", "Sv")  # to pint, a picopint and a sievert
_DECIMALS = 9  # of an exponent, so that three thirds make one


class _Meaning(NamedTuple):
    symbol: str
    dimensionality: frozendict[str, float]
    log_size: float
    """The logarithm of its size in SI units."""
    zero: float = 0.0
    """Where its scale starts, in SI units."""


@cache
def _registry(climate: bool) -> Any:
    return pint_cf.cf_unitregistry() if climate else pint.UnitRegistry()


@cache
def _meaning(name: str) -> _Meaning:
    """By pint, or else by the CF conventions. An unknown name is a dimension of its own."""
    if name[0].isdigit():
        return _Meaning(name, frozendict(), math.log(float(name)))
    # The case of a short name tells its prefix: `Mm` is not `mm`.
    for spelling in (name, name.lower())[: 1 + (len(name) > 2)]:
        for registry in map(_registry, (name in _CLIMATE_FIRST, True)):
            try:
                zero, one = (registry.Quantity(x, spelling).to_base_units() for x in (0.0, 1.0))
            except pint.PintError, ValueError:
                continue
            symbol = f"{registry.Unit(spelling):~C}" or name
            size = math.log(abs(one.m - zero.m))
            return _Meaning(symbol, frozendict(one.dimensionality), size, zero.m)
    return _Meaning(name, frozendict({name: 1}), 0.0)


def _summed[Key](powers: Iterable[tuple[Key, float]]) -> frozendict[Key, float]:
    total: Any = Counter()
    for key, power in powers:
        total[key] += power
    return frozendict({k: round(p, _DECIMALS) for k, p in total.items() if round(p, _DECIMALS)})


@attrs.frozen(eq=False)
class Unit:
    """A product of powers of names. Two are equal if a number means the same in both."""

    powers: frozendict[str, float] = attrs.field(factory=frozendict)
    epoch: str = ""
    """What follows `since` in the unit of a time."""

    def __mul__(self, other: Unit) -> Unit:
        return Unit(_summed([*self.powers.items(), *other.powers.items()]))

    def __pow__(self, exponent: float) -> Unit:
        return Unit(_summed((name, power * exponent) for name, power in self.powers.items()))

    def __truediv__(self, other: Unit) -> Unit:
        return self * other**-1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unit) and not str(self / other) and self._origin == other._origin

    def __str__(self) -> str:
        """Such as `m/s**2`. Empty if the names cancel, as those of `1e-3 kg/g` do."""
        meanings = [(_meaning(name), power) for name, power in self.powers.items()]
        if self.dimensionless and not round(sum(m.log_size * p for m, p in meanings), _DECIMALS):
            return ""
        above, below = list[str](), list[str]()
        for symbol, power in sorted(_summed((m.symbol, p) for m, p in meanings).items()):
            (above if power > 0 else below).append(symbol + f"**{abs(power):g}" * (abs(power) != 1))
        return "/".join(["*".join(above) or "1", *below])

    @property
    def _origin(self) -> tuple[float, str]:
        alone = list(self.powers.values()) == [1]
        return round(_meaning(*self.powers).zero, _DECIMALS) if alone else 0.0, self.epoch

    @property
    def dimensionality(self) -> frozendict[str, float]:
        return _summed(
            (base, power * own)
            for name, power in self.powers.items()
            for base, own in _meaning(name).dimensionality.items()
        )

    @property
    def dimensionless(self) -> bool:
        return not self.dimensionality

    @property
    def unknown_names(self) -> list[str]:
        return [name for name in self.powers if name in _meaning(name).dimensionality]


def parse_unit(text: str) -> Unit:
    """A unit such as `m/s**2`, `W/(m^2 K)`, `1e-3 kg m-2 s-1` or `days since 1850-01-01`."""
    plain, *epoch = re.split(r" since ([-+:.\w ]+)$", text.strip().translate(_ASCII), maxsplit=1)
    for pattern, spelling in _SPELLINGS.items():
        plain = re.sub(pattern, spelling, plain)
    outer: list[tuple[Unit, str]] = []  # what stands before each open bracket
    unit, at = Unit(), 0
    while match := _FACTOR.match(plain, at):
        sign, base = match["sign"], match["base"]
        if match["open"]:
            outer.append((unit, sign))
            unit, at = Unit(), match.end()
            continue
        factor = Unit(frozendict({base: 1} if base != "1" else {}))
        if base == ")":
            if not outer:
                break
            factor, (unit, sign) = unit, outer.pop()
        unit *= factor ** (float(match["power"] or 1) * (-1 if sign == "/" else 1))
        at = match.end()
    if outer or at < len(plain) or not text.isprintable():
        raise OptionError(f"{text!r} is not a unit: write one as in 'kg m-2 s-1' or 'W/(m^2 K)'")
    return attrs.evolve(unit, epoch="".join(epoch))


def is_unit(text: str) -> bool:
    """Whether the text is written as a unit is, though its names may be unknown."""
    try:
        parse_unit(text)
    except OptionError:
        return False
    return True
