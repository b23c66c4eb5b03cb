"""One search on a grid: its features and terms, its rows, and its pick."""

import math
import time
from typing import Any, NamedTuple

import attrs
import numpy as np
import xarray as xr

import eqdisc
from eqdisc import DataError, OptionError
from eqdisc.expr import Expr, Var, add, is_number, mul, substitute, terms
from eqdisc.numerics import Array, evaluate
from eqdisc_fields.equation import SECTION
from eqdisc_fields.features import Features, Menu, Recipe, derivative_of
from eqdisc_fields.sampling import weak_form, windows
from eqdisc_fields.skill import skill, summary
from eqdisc_fields.tensors import tensor_terms

_ROWS = 16_000
_MAX_TERMS = 1500
_SCALAR_POWERS = (0, 1, 2, 4)
_DEPENDENT = 1e-3  # a feature is a sum of earlier ones if they leave less than this share of it
# Unexplained variance below which a further term is worth having only if it makes the fit exact.
_GOOD_ENOUGH = {False: 1.5e-3, True: 1e-6}  # for a closure, and for a time derivative
_EXACT = 1e-12
_TERM_PRICES = {False: 0.1, True: 0.5}  # in log loss; the weak form's rows overlap, so it asks more


class Target(NamedTuple):
    name: str
    recipe: Recipe
    like: str
    """The variable whose grid it is on."""
    component: tuple[str, ...]
    """The axes of a stress's component, if it is one."""

    @property
    def is_rate(self) -> bool:
        return self.recipe != self.like


@attrs.frozen(eq=False)
class Study:
    """One search: for one target, or for tied components."""

    datasets: list[xr.Dataset]
    targets: list[Target]
    menu: Menu
    scalars: list[str]
    flux_form: bool
    tie: bool
    forces: str | None
    linear: bool

    @property
    def weak(self) -> bool:
        return self.linear and self.targets[0].is_rate

    def run(
        self, regressor: Any, seconds: float | None, budget: dict[str, Any], energy_weight: float
    ) -> dict[str, eqdisc.Result]:
        started, notes, seed = time.monotonic(), list[str](), budget["random_state"]
        features = self._features(notes, seed)
        columns = [self._terms(list(features), target) for target in self.targets]
        if not 0 < len(columns[0]) <= _MAX_TERMS:
            raise OptionError(
                f"there would be {len(columns[0]):,} terms; choose order, degree and inputs "
                f"to give 1 to {_MAX_TERMS:,}"
            )
        blocks = [
            self._rows(features, own, target, seed)
            for own, target in zip(columns, self.targets, strict=True)
        ]
        table = np.vstack([rows for rows, _ in blocks])
        left = seconds and max(seconds - (time.monotonic() - started), 0.1 * seconds)
        weights = (
            table[:, -1]
            if len(self.datasets) > 1 and "weights" in getattr(regressor, "supports", ())
            else None
        )
        found = eqdisc.discover(
            table[:, :-3],
            table[:, -3],
            method=regressor,
            sample_weight=weights,
            time_limit=left,
            **budget,
        )
        found = attrs.evolve(
            found, front=tuple(_without_idle_offset(e, table) for e in found.front)
        )
        figures = [skill(equation.expr, table) for equation in found.front]

        def cost(i: int) -> float:
            size = len(terms(found.front[i].expr)) if self.linear else found.front[i].complexity / 4
            unexplained = figures[i]["unexplained"]
            floor = _EXACT if unexplained < _EXACT else _GOOD_ENOUGH[self.targets[0].is_rate]
            misfit = math.log(max(unexplained, floor))
            return (
                misfit
                + _TERM_PRICES[self.weak] * size
                + energy_weight * min(figures[i].get("energy_error", 0), 3)
            )

        pick, results = min(range(len(figures)), key=cost), {}
        section = {"grid": attrs.asdict(self.menu.grid), "features": features}
        for target, own, (rows, ranges) in zip(self.targets, columns, blocks, strict=True):
            schema = eqdisc.Schema(
                tuple(map(eqdisc.Variable, features, *ranges.tolist(), strict=False)),
                eqdisc.Variable(target.name),
            )
            front = [
                eqdisc.Equation(
                    substitute(e.expr, own), schema, details.pop("loss"), e.score, details
                )
                for e in found.front
                for details in [skill(e.expr, rows)]
            ]
            told = [
                *notes,
                summary(target.name, front[pick].details),
                *(n for n in found.notes if "a column" not in n),
            ]
            own_section = section | {"target": target.recipe, "like": target.like}
            results[target.name] = eqdisc.Result(
                tuple(front), front[pick], tuple(told), found.origin, {SECTION: own_section}
            )
        return results

    def _features(self, notes: list[str], seed: int) -> Features:
        menu, target = self.menu, self.targets[0]
        features = menu.fluxes() if self.flux_form else menu.derivatives(menu.order)
        if len(features) > _MAX_TERMS:
            raise OptionError(
                f"there would be {len(features):,} terms; the limit is {_MAX_TERMS:,}"
            )
        if not (self.tie or self.flux_form) and len(menu.velocity) > 1:
            # Where the flow has no divergence, v_y is -u_x, and so on for higher derivatives.
            related = [
                name for name in features if name.rpartition("_")[0] in menu.velocity.values()
            ]
            values = (
                next(
                    windows(
                        self.datasets[0],
                        menu.grid,
                        target.like,
                        [features[n] for n in related],
                        False,
                        np.random.default_rng(seed),
                    ),
                    None,
                )
                if related
                else None
            )
            if values is not None and (
                merged := _dependent(values.reshape(-1, len(related)), related)
            ):
                notes.append(
                    "Merged into other derivatives, which they equal on this "
                    f"flow: {', '.join(merged)}."
                )
                features = {name: recipe for name, recipe in features.items() if name not in merged}
        if not self.flux_form:
            features |= menu.nested_features()
        if (
            menu.galilean and target.is_rate and not self.flux_form
        ):  # a rate is invariant only with its advection
            features[f"adv_{target.like}"] = menu.advection(target.like)
        return features | {name: name for name in self.scalars}

    def _terms(self, names: list[str], target: Target) -> list[Expr]:
        """The columns to search, as expressions in the features."""
        menu, place = self.menu, {name: Var(i) for i, name in enumerate(names)}
        plain = [
            name for name in menu.derivatives(menu.order) if name in place and not self.flux_form
        ]
        alone: list[Expr] = [
            place[name] for name in names if name not in plain and name not in self.scalars
        ]
        if not self.linear:
            return [
                *(place[name] for (name,) in attrs.evolve(menu, degree=1).products(plain)),
                *alone,
                *map(place.__getitem__, self.scalars),
            ]
        if self.tie:

            def gradient(along: str, *letters: str) -> Expr:
                return place[next(iter(derivative_of(menu.velocity[along], letters)))]

            i, j = target.component
            found = tensor_terms(gradient, i, j, menu.grid.space, menu.order)
        else:
            found = [
                *(mul(*map(place.__getitem__, factors)) for factors in menu.products(plain)),
                *alone,
            ]
        scalings = dict.fromkeys(place[name] ** p for name in self.scalars for p in _SCALAR_POWERS)
        return [term * scaling for scaling in scalings for term in found] or found

    def _energy(self, target: Target) -> Recipe | None:
        """What the target is multiplied by to give the power that it feeds into
        the resolved flow.
        """
        if target.component and len(along := self.menu.velocity) == len(self.menu.grid.space):
            i, j = target.component
            return ["add", *(["d", b, 1, along[a]] for a, b in dict.fromkeys([(i, j), (j, i)]))]
        return self.forces

    def _rows(
        self, features: Features, columns: list[Expr], target: Target, seed: int
    ) -> tuple[Array, Array]:
        """Rows of the columns, the target, its energy factor and a weight; and each feature's
        range.
        """
        rng, energy, parts = np.random.default_rng(seed), self._energy(target), []
        recipes, low, high = (
            [*features.values(), target.recipe, energy or target.recipe],
            math.inf,
            -math.inf,
        )
        wanted = [*columns, Var(len(features)), Var(len(features) + 1) * int(energy is not None)]
        for dataset in self.datasets:
            own, share = [], _ROWS // len(self.datasets) // len(self.targets)
            for values in windows(
                dataset, self.menu.grid, target.like, recipes, target.is_rate, rng
            ):
                points = values.reshape(-1, len(recipes))
                whole = np.flatnonzero(np.isfinite(points).all(axis=1))
                drawn = np.asfortranarray(
                    points[rng.permutation(whole)[: share if self.weak else share // 2]]
                )
                low, high = (
                    np.minimum(low, drawn.min(axis=0, initial=math.inf)),
                    np.maximum(high, drawn.max(axis=0, initial=-math.inf)),
                )
                if self.weak:
                    points = np.asfortranarray(points)
                    rows = np.column_stack(
                        [weak_form(evaluate(e, points).reshape(values.shape[:-1])) for e in wanted]
                    )
                else:
                    rows = np.column_stack([evaluate(e, drawn) for e in wanted])
                own.append(rng.permutation(rows[np.isfinite(rows).all(axis=1)])[:share])
            rows = rng.permutation(np.vstack(own))[:share]
            if len(rows) < 10:
                raise DataError(
                    "too few points have a whole stencil of values around them: is "
                    "most of the grid masked?"
                )
            # Each dataset counts alike, though a wider filter gives a far larger stress.
            parts.append(
                np.column_stack([rows, np.full(len(rows), 1 / (np.mean(rows[:, -2] ** 2) or 1.0))])
            )
        return np.vstack(parts), np.array([low, high])[:, : len(features)]


def _dependent(values: Array, names: list[str]) -> list[str]:
    values, kept, merged = (
        values[np.isfinite(values).all(axis=1)][:: max(len(values) // 4000, 1)],
        list[int](),
        [],
    )
    for i, name in enumerate(names if len(values) > 10 * len(names) else ()):
        partners = [
            k for k in kept if len(names[k]) - names[k].rindex("_") == len(name) - name.rindex("_")
        ]
        sums = [[k] for k in partners] + [[k, m] for k in partners for m in partners if k < m]
        size = np.linalg.norm(values[:, i])
        if any(
            np.linalg.norm(values[:, i] + values[:, some].sum(axis=1)) < _DEPENDENT * size
            for some in sums
        ):
            merged.append(name)
        else:
            kept.append(i)
    return merged


def _without_idle_offset(equation: eqdisc.Equation, table: Array) -> eqdisc.Equation:
    """On many rows a constant term is significant even where it explains next to nothing."""
    *rest, last = terms(equation.expr)
    if not (rest and is_number(last)):
        return equation
    before, after = (skill(e, table)["unexplained"] for e in (equation.expr, add(*rest)))
    return attrs.evolve(equation, expr=add(*rest)) if after < 1.2 * before + _EXACT else equation
