"""A study's fits as equations, with the figures of each: its correlation and energy transfer."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

import eqdisc
from eqdisc.expr import Call, Const, Expr, Var, add, inputs_of, substitute
from eqdisc.numerics import RESOLUTION, Array
from eqdisc_fields.closure import Frame
from eqdisc_fields.equation import SECTION, FieldEquation
from eqdisc_fields.grids.recipes import Recipe, features_of, is_a, name_of, to_expr
from eqdisc_fields.search.regression import Fit
from eqdisc_fields.search.sample import Sample
from eqdisc_fields.search.study import Findings
from eqdisc_fields.search.transfer import LEAST_NET, power_factor

_FEWEST_DIGITS, _SAME_ERROR = 4, 1e-4  # the second is a share of the error


class Scribe:
    """Writes a study's fits as equations for one of its targets."""

    def __init__(self, findings: Findings, member: int, labels: Sequence[str]) -> None:
        self._forces, self._regression = findings.study.forces, findings.regression
        everything = findings.regression.sample
        self._sample = [patch for patch in everything if patch.source.member == member]
        source, vocabulary = self._sample[0].source, findings.study.vocabulary
        self.target, grid = source.target, source.mesh.grid
        # Tied components have the same inputs, so that they can be exported together.
        members = {patch.source.member: patch for patch in everything}.values()
        used = [
            feature
            for fit in findings.fits
            for term in fit.form
            for patch in members
            for feature in _features(patch.own(term))
        ]
        features = sorted(dict.fromkeys(used or vocabulary.fields), key=_simplest_first)
        self._inputs = {feature: Var(i) for i, feature in enumerate(features)}
        names = _distinct([*map(name_of, features), *filter(None, [grid.groups])])
        variables = [*map(eqdisc.Variable, names, *_ranges(self._sample, features), strict=False)]
        if grid.groups:
            variables.append(eqdisc.Variable(names[-1], 0, len(labels) - 1, labels=tuple(labels)))
        self._schema = eqdisc.Schema(tuple(variables), eqdisc.Variable(self.target.name))
        self._frame = Frame.of(source.dataset, source.mesh)
        self.section = {
            "grid": attrs.asdict(grid),
            "features": dict(zip(names, features, strict=False)),
            "target": self.target.recipe,
            "like": self.target.like,
            "variables": list(findings.study.inputs),
            "frame": self._frame.to_json(),
        }

    def equation(self, fit: Fit) -> FieldEquation:
        """With no figures."""
        terms, fit = [], self._rounded(fit)
        for term, values in zip(fit.form, fit.constants.T, strict=True):
            own, constants = self._sample[0].own(term), [Const(value, True) for value in values]
            if is_a(own, "formula"):
                terms.append(substitute(own[1], [self._inputs.get(f, Const(0)) for f in own[2]]))
                continue
            by_group = Call("select", (Var(len(self._inputs)), *constants))
            factor: Expr = by_group if len(constants) > 1 else constants[0]
            terms.append(factor * to_expr(own, self._inputs))
        return FieldEquation(add(*terms), self._schema, section=self.section, frame=self._frame)

    def result(self, findings: Findings, origin: Mapping[str, Any]) -> eqdisc.Result:
        described = []
        for place, fit in enumerate(findings.fits):
            details = self._figures(self._rounded(fit)) | dict(findings.details.get(place, {}))
            loss = details.pop("loss")
            described.append(attrs.evolve(self.equation(fit), loss=loss, details=details))
        best, front = described[findings.pick], list[FieldEquation]()
        for equation in sorted(described, key=lambda e: (e.complexity, e is not best, e.loss)):
            is_pick = equation is best
            if front and equation.complexity == front[-1].complexity:
                continue
            if front and (is_pick or equation.loss < front[-1].loss):
                drop = math.log(front[-1].loss + 1e-300) - math.log(equation.loss + 1e-300)
                score = max(drop, 0) / (equation.complexity - front[-1].complexity)
                front.append(equation := attrs.evolve(equation, score=score))
            elif not front:
                front.append(equation)
            best = equation if is_pick else best
        notes = (*findings.notes, _summary(self.target.name, best.details))
        return eqdisc.Result(tuple(front), best, notes, origin, {SECTION: self.section})

    def _rounded(self, fit: Fit) -> Fit:
        """With the fewest digits that leave its error as it was."""
        error = self._regression.unexplained(fit)
        for digits in range(_FEWEST_DIGITS, sys.float_info.dig):
            values = [float(f"{value:.{digits}g}") for value in fit.constants.flat]
            short = Fit(fit.form, np.reshape(values, fit.constants.shape))
            if (
                abs(self._regression.unexplained(short) - error)
                <= _SAME_ERROR * error + RESOLUTION**2
            ):
                return short
        return fit

    def _figures(self, fit: Fit) -> dict[str, Any]:
        factor, blocks = power_factor(self._sample[0], self._forces), []
        for patch in self._sample:
            table = patch.table([*fit.form, factor or 0])
            predicted = table[:, :-2] @ fit.constants[patch.group]
            blocks.append(
                [table[:, -1], predicted, table[:, -2], np.full(len(table), patch.weight)]
            )
        truth, predicted, power, weights = np.hstack(blocks)
        (variance, shared), (_, spread) = np.cov(truth, predicted, aweights=weights, bias=True)
        errors, varies = np.square(predicted - truth), spread > 1e-20 * variance > 0
        figures = {
            "loss": errors.mean(),
            "unexplained": np.average(errors, weights=weights) / (variance or 1.0),
            "correlation": shared / math.sqrt(variance) / math.sqrt(spread) if varies else 0.0,
        }
        if factor:
            true, modelled = np.nanmean(truth * power), np.nanmean(predicted * power)
            scale = max(abs(true), LEAST_NET * np.nanmean(np.abs(truth * power))) or 1.0
            figures |= {
                "energy_transfer": modelled,
                "true_energy_transfer": true,
                "energy_error": abs(modelled - true) / scale,
            }
        return {key: float(value) for key, value in figures.items()}


def _features(term: Recipe) -> list[Recipe]:
    if is_a(term, "formula"):
        return [term[2][i] for i in inputs_of(term[1])]
    return list(features_of(term))


def _simplest_first(feature: Recipe) -> tuple[int, str]:
    return len(name_of(feature)), name_of(feature)


def _distinct(names: Sequence[str]) -> list[str]:
    """A dataset may have a variable called `u_x` beside `u`."""
    taken: list[str] = []
    for name in names:
        while name in taken:
            name += "_"
        taken.append(name)
    return taken


def _ranges(sample: Sample, features: Sequence[Recipe]) -> list[list[float]]:
    """The least and the greatest value of each."""
    low, high = np.full((2, len(features)), np.nan)
    for patch in sample:
        values: list[Array] = list(map(patch.features(features).__getitem__, features))
        low = np.fmin(low, [np.fmin.reduce(own, axis=None) for own in values])
        high = np.fmax(high, [np.fmax.reduce(own, axis=None) for own in values])
    return [np.nan_to_num(low, nan=-np.inf).tolist(), np.nan_to_num(high, nan=np.inf).tolist()]


def _summary(name: str, details: Mapping[str, float]) -> str:
    text = f"{name}: correlation {details['correlation']:.5f}"
    if "energy_transfer" in details:
        text += f"; energy into the resolved flow {details['energy_transfer']:.4g}"
        text += f", against {details['true_energy_transfer']:.4g} in the data"
    return f"{text}."
