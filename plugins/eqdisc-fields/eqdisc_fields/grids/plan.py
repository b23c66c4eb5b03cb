"""Recipes as a list of array operations. The fit, `predict` and exported code all follow it."""

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy import fft

from eqdisc import DataError
from eqdisc.errors import suggestion
from eqdisc.numerics import Array
from eqdisc_fields.grids.mesh import Mesh, Place
from eqdisc_fields.grids.recipes import GROUP, OPERATORS, Recipe, is_a, parts
from eqdisc_fields.grids.stencil import SPECTRAL

_OTHER = frozendict(x="y", y="x")
_MASK = -1  # in place of an order, for the stencil that moves a mask


class Step(NamedTuple):
    kind: str
    """One of field, number, levels, metric, stencil, land, add, mul; and for spectral Laplacians,
    spectrum, response and synthesis.
    """
    detail: Any
    args: tuple[int, ...]
    """Earlier steps."""
    place: Place


class Plan:
    """Turns recipes into steps on one mesh. A step that several recipes share is made once."""

    def __init__(self, mesh: Mesh, spectra: bool = True) -> None:
        """With `spectra`, one pair of transforms serves for any number of spectral Laplacians."""
        self.mesh, self.grid = mesh, mesh.grid
        self._has_spectra = spectra and self.grid.accuracy == SPECTRAL and not self.grid.staggered
        self.steps: list[Step] = []
        self._numbers: dict[Step, int] = {}
        self._lowered: dict[tuple[Recipe, Place], int] = {}
        self._actions: dict[Hashable, Any] = {}

    def step_of(self, recipe: Recipe, place: Place | None = None) -> int:
        """The step that gives a recipe's values at a place, by default the target's."""
        key = recipe, place or self.mesh.home
        if key not in self._lowered:
            self._lowered[key] = self._lower(*key)
        return self._lowered[key]

    def needed(self, wanted: Iterable[int], known: Iterable[int] = ()) -> list[int]:
        """The steps to take, in order."""
        found, done, stack = set(), set(known), list(wanted)
        while stack:
            if (number := stack.pop()) not in found and number not in done:
                found.add(number)
                stack += self.steps[number].args
        return sorted(found)

    def variables(self, recipes: Sequence[Recipe]) -> list[str]:
        """Those that the recipes read."""
        steps = (self.steps[number] for number in self.needed(map(self.step_of, recipes)))
        read = (step for step in steps if step.kind in ("field", "levels"))
        return sorted({step.detail if step.kind == "field" else GROUP for step in read})

    def program(self, recipes: Sequence[Recipe]) -> Callable[[Mapping[str, Array]], list[Array]]:
        """A function from the variables' arrays to the recipes'. It frees each part once used."""
        wanted = list(map(self.step_of, recipes))
        order = self.needed(wanted)
        last_use = {arg: number for number in order for arg in self.steps[number].args}
        spent: dict[int, list[int]] = {number: [] for number in order}
        for arg in last_use.keys() - set(wanted):
            spent[last_use[arg]].append(arg)

        def run(fields: Mapping[str, Array]) -> list[Array]:
            values: dict[int, Array] = {}
            for number in order:
                values[number] = self._take(number, fields, values)
                for arg in spent[number]:
                    del values[arg]
            return [values[number] for number in wanted]

        return run

    def value(self, recipe: Recipe, fields: Mapping[str, Array], kept: dict[int, Array]) -> Array:
        """A recipe's values. `kept` holds its parts for the next call."""
        for number in self.needed([wanted := self.step_of(recipe)], kept):
            kept[number] = self._take(number, fields, kept)
        return kept[wanted]

    def action(self, step: Step) -> Any:
        """A step's stencil, or its metric factor."""
        if (key := (step.kind, step.detail)) not in self._actions:
            self._actions[key] = getattr(self, f"_{step.kind}_action")(*step.detail)
        return self._actions[key]

    def _take(self, number: int, fields: Mapping[str, Array], values: Mapping[int, Array]) -> Any:
        step = self.steps[number]
        args = [values[arg] for arg in step.args]
        match step.kind:
            case "stencil" | "spectrum" | "synthesis":
                return self.action(step)(args[0])
            case "levels":
                return np.array(step.detail)[fields[GROUP].astype(int)]
            case "add" | "mul":
                return reduce(getattr(operator, step.kind), args)
            case "field":
                field, shape = fields[step.detail], self.mesh.shape(step.place)
                if field.shape[-len(shape) :] == shape:
                    return field
                return np.broadcast_to(field, (*field.shape[: -len(shape)], *shape))
            case "land":
                return np.where(args[0] > 0, 1.0, np.nan)
        return self.action(step) if step.kind in ("metric", "response") else step.detail

    def _stencil_action(self, letter: str, source: int, target: int, order: int) -> Any:
        stencil = self.mesh.stencil(letter, source, target, max(order, 0))
        if order == _MASK:  # a face is sea if the cells on both sides of it are
            return attrs.evolve(stencil, accuracy=2)
        if self.grid.one_sided and order < 3:
            return partial(_first_finite, stencil, attrs.evolve(stencil, accuracy=2))
        return stencil

    def _spectrum_action(self) -> Any:
        return partial(fft.rfftn, axes=list(map(self.mesh.axis, self.grid.space))[::-1])

    def _synthesis_action(self) -> Any:
        sizes = self.mesh.shape(self.mesh.home)[-len(self.grid.space) :]
        return partial(fft.irfftn, s=sizes)

    def _response_action(self, count: int) -> Array:
        squares = np.zeros(())
        for place, letter in enumerate(self.grid.space):
            stencil = self.mesh.stencil(letter, 0, 0, 2)
            half = stencil.response.real
            whole = np.append(half, half[1 : (stencil.count + 1) // 2][::-1]) if place else half
            squares = squares + whole.reshape(-1, *[1] * place)
        return squares**count

    def _metric_action(self, kind: str, letters: str, place: Place) -> Array | None:
        factor = self.mesh.metric(kind.removeprefix("1/"), letters, place)
        return 1 / factor if factor is not None and kind.startswith("1/") else factor

    def _step(self, kind: str, detail: Any, args: Iterable[int], place: Place) -> int:
        step = Step(kind, detail, tuple(args), place)
        if kind in ("add", "mul") and len(step.args) == 1:
            return step.args[0]
        if step not in self._numbers:
            self._numbers[step] = len(self.steps)
            self.steps.append(step)
        return self._numbers[step]

    def _stencil(self, number: int, letter: str, line: int, order: int) -> int:
        start = self.steps[number].place
        detail = letter, start[self.mesh.letters.index(letter)], line, order
        return self._step("stencil", detail, [number], self.mesh.moved(start, letter, line))

    def _moved(self, number: int, place: Place, order: int = 0) -> int:
        for letter, own, line in zip(
            self.mesh.letters, self.steps[number].place, place, strict=True
        ):
            number = number if own == line else self._stencil(number, letter, line, order)
        return number

    def _metric(self, kind: str, letters: str, place: Place) -> list[int]:
        """The factor, or nothing where there is none."""
        step = Step("metric", (kind, letters, place), (), place)
        is_curved = self.grid.spherical and letters in ("x", "y", "xx", "xy", "yx", "yy")
        return [self._step(*step)] if is_curved and self.action(step) is not None else []

    def _field(self, name: str, place: Place) -> int:
        """A variable that is constant along an axis is on whichever line is wanted."""
        if name not in self.mesh.dims:
            raise DataError(f"there is no variable {name!r}.{suggestion(name, self.mesh.dims)}")
        lines = zip(self.mesh.dims[name], self.mesh.places[name], place, strict=True)
        return self._step("field", name, (), tuple(k if dim else w for dim, k, w in lines))

    def _lower(self, recipe: Recipe, place: Place) -> int:
        space, velocity = self.grid.space, self.grid.velocity
        match recipe:
            case str(name) if name == GROUP:
                return self._step("field", name, (), place)
            case str(name):
                field = self._field(name, place)
                if self.grid.mask and any(self.mesh.dims[name]):
                    own, mask = self.steps[field].place, self._field(self.grid.mask, place)
                    land = self._step("land", None, [mask], self.steps[mask].place)
                    field = self._step("mul", None, [field, self._moved(land, own, _MASK)], own)
                return self._moved(field, place)
            case int(number) | float(number):
                return self._step("number", float(number), (), place)
            case ("metric", kind, letters):
                return next(iter(self._metric(kind, letters, place)), self.step_of(1, place))
            case ("levels", *values):
                return self._step("levels", tuple(values), (), place)
            case ("weighted", *terms):
                return self._weighted_sum(terms, place)
            case ("add" | "mul" as how, *inner):
                return self._step(how, None, sorted(self.step_of(p, place) for p in inner), place)
            case ("d", letter, order, inner):
                return self._derivative(inner, letter, order, place)
            case ("div", letter, inner) if self._has("breadth", _OTHER.get(letter, "")):
                across = _OTHER[letter]
                flux = ("d", letter, 1, ("mul", ("metric", "breadth", across), inner))
                return self.step_of(("mul", ("metric", "1/breadth", across), flux), place)
            case ("div", letter, inner):
                terms = [("d", letter, 1, inner)]
            case ("grad", inner, *letters):
                terms = self._covariant(inner, letters)
            case ("lap", ("lap", _)) if self._has_spectra:
                return self._step("synthesis", (), [self._spectrum(recipe)], place)
            case ("lap", inner) if self.grid.staggered and not self._turned(inner):
                terms = [("div", a, ("d", a, 1, inner)) for a in space]
            case ("lap", inner):
                terms = [("grad", inner, a, a) for a in space]
            case ("adv", inner):
                terms = [("mul", speed, ("grad", inner, a)) for a, speed in velocity.items()]
            case ("divflux", inner):
                terms = [("div", a, ("mul", speed, inner)) for a, speed in velocity.items()]
                terms += [
                    ("mul", velocity[a], ("metric", "bend", a), *turned)
                    for a in _OTHER
                    if self._has("bend", a) and (turned := self._turned(inner))
                ]
        return self.step_of(("add", *terms), place)

    def _spectrum(self, recipe: Recipe) -> int:
        count, home = 0, self.mesh.home
        while is_a(recipe, "lap"):
            recipe, count = recipe[1], count + 1
        spectrum = self._step("spectrum", (), [self.step_of(recipe)], home)
        return self._step("mul", None, [self._step("response", (count,), (), home), spectrum], home)

    def _weighted_sum(self, terms: Sequence[tuple[Recipe, Recipe]], place: Place) -> int:
        """Spectral Laplacians are added up as spectra, and transformed back once."""
        plain, spectra = list[int](), list[int]()
        for weight, term in terms:
            is_spectrum = self._has_spectra and is_a(term, "lap")
            factors = self.step_of(weight), (self._spectrum if is_spectrum else self.step_of)(term)
            (spectra if is_spectrum else plain).append(self._step("mul", None, factors, place))
        if spectra:
            plain.append(
                self._step("synthesis", (), [self._step("add", None, spectra, place)], place)
            )
        return self._step("add", None, plain, place)

    def _has(self, kind: str, letter: str) -> bool:
        return bool(letter and self._metric(kind, letter, self.mesh.home))

    def _derivative(self, inner: Recipe, letter: str, order: int, place: Place) -> int:
        mesh, curved = self.mesh, self.grid.curvilinear and letter in _OTHER
        if isinstance(inner, str) and self._line_of(inner, letter) is None:
            return self.step_of(("mul", 0, inner), place)
        if curved and order > 1:
            return self._derivative(("d", letter, order - 1, inner), letter, 1, place)
        terms = []
        for axis in _OTHER if curved else [letter]:
            slope = self._metric("slope", letter + axis, place)
            if slope or not curved:
                line = place[mesh.letters.index(axis)]
                start = self._line_of(inner, axis)
                start = self._opposite(line, axis, order) if start is None else start
                source = self.step_of(inner, mesh.moved(place, axis, start))
                factors = [self._stencil(source, axis, line, order), *slope * order]
                terms.append(self._step("mul", None, factors, place))
        return self._step("add", None, terms, place)

    def _opposite(self, line: int, letter: str, order: int) -> int:
        """On a staggered axis, each difference moves between centres and faces."""
        return (line + order) % len(self.mesh.lines[letter])

    def _line_of(self, recipe: Recipe, letter: str) -> int | None:
        """The line on which a recipe needs no interpolation. A product has none of its own."""
        match recipe:
            case str(name):
                index = self.mesh.letters.index(letter)
                place = self.steps[self._field(name, self.mesh.home)].place
                return place[index] if self.mesh.dims[name][index] else None
            case ("d", own, order, inner):
                steps = order * (own == letter)
            case ("grad", inner, *letters):
                steps = letters.count(letter)
            case ("lap", inner):
                steps = 0
            case _:
                return None
        line = self._line_of(inner, letter)
        return None if line is None else self._opposite(line, letter, steps)

    def _covariant(self, inner: Recipe, letters: Sequence[str]) -> list[Recipe]:
        """The terms of a derivative. Where x and y turn, each index brings one of its own."""
        if not (self.grid.spherical and letters):
            for letter, order in sorted(Counter(letters).items()):
                inner = ("d", letter, order, inner)
            return [inner]
        *before, last = letters
        terms = [
            ("d", last, term[2] + 1, term[3])
            if is_a(term, "d") and term[1] == last
            else ("d", last, 1, term)
            for term in self._covariant(inner, before)
        ]
        if not self._has("bend", last):
            return terms
        turns = [(turned[0], turned[1], before)] if (turned := self._turned(inner)) else []
        turns += [
            (-1 if letter == "x" else 1, inner, [*before[:i], _OTHER[letter], *before[i + 1 :]])
            for i, letter in enumerate(before)
            if letter in _OTHER
        ]
        bend = ("metric", "bend", last)
        return terms + [("mul", sign, bend, ("grad", part, *own)) for sign, part, own in turns]

    def _turned(self, recipe: Recipe) -> tuple[int, Recipe] | None:
        """For a vector's component on the sphere, the other component and its sign in a turn."""
        if is_a(recipe, *OPERATORS):
            turned = self._turned(parts(recipe)[0])
            return turned and (turned[0], (recipe[0], turned[1]))
        east, north = map(self.grid.velocity.get, "xy")
        is_vector = self.grid.spherical and east and north and recipe in (east, north)
        return ((-1, north) if recipe == east else (1, east)) if is_vector else None


def _first_finite(long: Any, short: Any, values: Array) -> Array:
    result = long(values)
    return np.where(np.isnan(result), short(values), result)
