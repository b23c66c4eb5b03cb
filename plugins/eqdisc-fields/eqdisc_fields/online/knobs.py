"""The few directions in which a closure's constants are tuned."""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy import linalg

from eqdisc.numerics import Array
from eqdisc_fields.search.regression import Fit
from eqdisc_fields.search.study import Findings

_MOST_KNOBS = 6  # more would take hundreds of runs
_FEW_CONSTANTS = 4  # with no more, each constant is tuned
_STEP = 0.4  # one unit of a knob, as a share of a constant
_TRANSFER_STEP = 0.8  # and as a share of the true transfer, which the flow feels less
_LEAST_EFFECT = 1e-6  # a knob that moves no constant by this share is left out


@attrs.frozen(eq=False)
class Knobs:
    """One form for each study, and how each knob changes all their constants."""

    places: Sequence[int]
    """Of the forms, among each study's fits."""
    start: Sequence[Fit]
    directions: Array
    gain: int
    """The knob that scales all the constants."""

    @classmethod
    def of(cls, found: Sequence[Findings], places: Sequence[int]) -> Knobs:
        """A long closure's terms partly cancel, so it is no use to turn them one at a time. Its
        first knobs set the energy that it transfers, which is what a model feels most.
        """
        fits = [own.fits[place] for own, place in zip(found, places, strict=True)]
        constants = np.concatenate([fit.constants.ravel() for fit in fits])
        # The first row scales all the constants, and the rest trade them against each other.
        contrasts = linalg.helmert(len(constants), full=True)
        directions = list(_STEP * constants * contrasts / np.abs(contrasts).max(1, keepdims=True))
        useful = []
        if len(constants) > _FEW_CONSTANTS:
            changes = [
                own.regression.transfer_changes(f.form) for own, f in zip(found, fits, strict=True)
            ]
            leading = [
                np.concatenate([own.ravel() for own in knob]) for knob in zip(*changes, strict=True)
            ]
            if np.allclose(leading[0], leading[1], rtol=_LEAST_EFFECT, atol=0):
                leading.pop()
            useful = [own for own in leading if (abs(own) > _LEAST_EFFECT * abs(constants)).any()]
            directions = [*(_TRANSFER_STEP * own for own in useful), *directions]
        return cls(places, fits, np.array(directions[:_MOST_KNOBS]), len(useful))

    def turned(self, setting: Sequence[float]) -> list[Fit]:
        change = np.array(setting) @ self.directions
        ends = np.cumsum([fit.constants.size for fit in self.start])
        return [
            Fit(fit.form, fit.constants + own.reshape(fit.constants.shape))
            for fit, own in zip(self.start, np.split(change, ends[:-1]), strict=True)
        ]

    def at_strength(self, strength: float) -> list[float]:
        return [(strength - 1) / _STEP * (k == self.gain) for k in range(len(self.directions))]


def with_rivals(findings: Findings) -> tuple[Findings, list[int]]:
    """The findings with the further forms that are worth a run, and the order to try them all.

    A pick that uses all the terms allowed is no law, but a series that was cut short. The transfer
    of its products rests on phases that a coarse model does not keep, so it first gives up its
    last terms for diffusions, whose transfer is the same in any flow.
    """
    fits, regression, rule = list(findings.fits), findings.regression, findings.study.rule
    plain = _far_apart(findings.pick or len(fits) - 1, range(1, len(fits)))
    if not findings.diffusions or regression.unexplained(fits[findings.pick]) < rule.good_enough:
        return findings, plain
    is_cut_short = rule.cuts_short(fits[findings.pick].form)
    bases = fits[1:] if is_cut_short else [fits[findings.pick]]
    forms = (tuple(dict.fromkeys([*fit.form, *findings.diffusions])) for fit in bases)
    extended = [regression.fit(form) for form in forms if len(form) <= rule.max_terms]
    places = range(len(fits), len(fits) + len(extended))
    added = _far_apart(places[-1], places) if places else []
    order = [*added, *plain] if is_cut_short else [*plain[:3], *added, *plain[3:]]
    return attrs.evolve(findings, fits=[*fits, *extended]), order


def _far_apart(first: int, places: Sequence[int]) -> list[int]:
    """Each is the furthest from those before it; of equals, the shortest."""
    order = [first]
    while rest := [place for place in places if place not in order]:
        order.append(max(rest, key=lambda place: min(abs(place - own) for own in order)))
    return order
