"""What a model file remembers of a grid: its axes, and how derivatives are taken on it."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from eqdisc import DataError, OptionError
from eqdisc.errors import suggestion
from eqdisc_fields.grids.conventions import Conventions, variable
from eqdisc_fields.grids.stencil import SPECTRAL

ACCURACIES: tuple[Any, ...] = (2, 4, 8, SPECTRAL)


@attrs.frozen
class Grid:
    """The defaults are the meaning of a file of release 0.1, which has the first four alone."""

    axes: Mapping[str, str]
    """The target's dimension for each letter in a derivative's name."""
    periodic: Sequence[str]
    """Those of its dimensions that wrap round."""
    spherical: bool
    mask: str | None
    accuracy: int | str = attrs.field(default=8, validator=attrs.validators.in_(ACCURACIES))
    one_sided: bool = True
    """Whether stencils are shifted at an edge and shortened beside land, or give NaN."""
    periods: Mapping[str, float] | None = None
    """The length of each periodic axis that was fitted, by which a region of it is known."""
    staggered: Sequence[str] = ()
    """The letters along which variables lie on two lines of points."""
    curvilinear: Sequence[str] = ()
    """The two-dimensional longitude and latitude that give the metric, if any."""
    velocity: Mapping[str, str] = attrs.field(factory=dict)
    """The variable along each letter."""
    groups: str | None = None

    @property
    def space(self) -> list[str]:
        return [letter for letter in self.axes if letter != "t"]

    @classmethod
    def of(
        cls,
        known: Conventions,
        names: Sequence[str],
        periodic: Sequence[str] = (),
        dims: Sequence[str] | None = None,
        mask: str | None = None,
        groups: str | None = None,
    ) -> Grid:
        """The grid of the first variable, as far as metadata tell. `mesh.survey` completes it."""
        dataset, like = known.dataset, names[0]
        own = [str(dim) for dim in variable(dataset, like).dims]

        def dimension(word: str) -> str:
            role = known.roles.get(word, word.lower())
            matches = [dim for dim in own if dim == word] or [
                dim for dim in own if known.roles.get(dim) == role
            ]
            if not matches:
                raise DataError(f"{like!r} has no dimension {word!r}.{suggestion(word, own)}")
            return matches[0]

        wrapped, groups = list(map(dimension, periodic)), groups and dimension(groups)
        space = list(map(dimension, dims or ())) or [
            dim
            for dim in own
            if known.roles.get(dim, "t") != "t" or dim in wrapped
            if dataset.sizes[dim] > 1 and dim != groups
        ]
        if not space:
            raise DataError(f"say which of {own} are spatial, with dims")
        if groups in space:
            raise OptionError(f"{groups!r} cannot be both spatial and the groups")
        axes = dict(sorted((known.roles.get(dim, dim), dim) for dim in space))
        if len(axes) < len(space):
            raise DataError(f"two of {space} lie along one axis: say which are spatial, with dims")
        if clocks := [d for d in own if known.roles.get(d) == "t" and d not in (*space, groups)]:
            axes["t"] = clocks[0]
        maps = next(filter(None, map(known.map_of, names)), ()) if {*"xy"} <= {*axes} else ()
        maps = () if maps and known.is_projected(axes["x"]) else maps
        east, north = (
            letter in axes and known.angle_along(axes[letter], angle)
            for letter, angle in zip("xy", known.angles, strict=True)
        )
        if east and not (north or maps):
            raise DataError("a longitude needs its latitude among the spatial axes")
        spherical = bool(north or maps)
        return cls(axes, wrapped, spherical, mask, one_sided=False, curvilinear=maps, groups=groups)
