"""The runs that have ended, and the checkpoint that keeps them."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from eqdisc import OptionError
from eqdisc.modelfile import replacing
from eqdisc.options import describe_options
from eqdisc_fields.grids.recipes import Recipe, from_json
from eqdisc_fields.search.regression import Form
from eqdisc_fields.search.sample import draw
from eqdisc_fields.search.study import Findings, Study

_FORMAT = "eqdisc-fields-runs 1"


class Run(NamedTuple):
    form: int
    """Its place in the order in which forms are tried."""
    knobs: Sequence[float]
    cost: float
    failure: str
    seconds: float


@attrs.define
class Journal:
    path: str | os.PathLike[str] | None
    studies: Sequence[Study]
    runs: list[Run] = attrs.field(factory=list)
    _head: dict[str, Any] = attrs.field(factory=dict)

    def resumed(self) -> list[Findings] | None:
        """The offline findings of a checkpoint, if there is one. It must be of this search."""
        if self.path is None:
            return None
        self._head = {"format": _FORMAT, "search": _digest(self.studies)}
        if not Path(self.path).exists():
            self._write()  # a path that cannot be written fails before the search
            return None
        try:
            saved = json.loads(Path(self.path).read_text("utf-8"))
            if any(saved[key] != value for key, value in self._head.items()):
                raise ValueError("another search")
            if "findings" not in saved:
                return None
            self.runs = [
                Run(int(form), list(map(float, knobs)), float(cost), str(failure), float(seconds))
                for form, knobs, cost, failure, seconds in saved["runs"]
            ]
            parts = [
                (
                    study,
                    _read(own["pool"], study),
                    [_read(f, study) for f in own["forms"]],
                    own["notes"],
                )
                for study, own in zip(self.studies, saved["findings"], strict=True)
            ]
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise OptionError(
                f"{self.path} is not a checkpoint of this search, with these data and settings: "
                "choose another path, or remove it"
            ) from error
        self._head["findings"] = saved["findings"]
        return [study.findings(pool, forms, notes) for study, pool, forms, notes in parts]

    def begin(self, found: Sequence[Findings]) -> None:
        self._head["findings"] = [
            {
                "pool": own.regression.terms,
                "forms": [fit.form for fit in own.fits],
                "notes": own.notes,
            }
            for own in found
        ]
        self._write()

    def record(self, run: Run) -> None:
        self.runs.append(run)
        self._write()

    def _write(self) -> None:
        if self.path is not None:
            runs = [(r.form, r.knobs, repr(r.cost), r.failure, r.seconds) for r in self.runs]
            with replacing(self.path) as draft:
                draft.write_text(json.dumps(self._head | {"runs": runs}), "utf-8")


def _read(terms: Sequence[Any], study: Study) -> Form:
    letters = list(study.vocabulary.grid.axes)

    def read(term: Any) -> Recipe:
        if isinstance(term, list) and term[:1] == ["tied"]:
            return ("tied", *map(read, term[1:]))
        return from_json(term, letters)

    return tuple(map(read, terms))


def _digest(studies: Sequence[Study]) -> str:
    """Of the settings, and of a window of each dataset and group."""
    digest = hashlib.sha256()
    for study in studies:
        settings = study.vocabulary, study.rule, study.tie, study.nested, study.forces, study.seed
        digest.update(repr([settings, describe_options(study.regressor)]).encode())
        for patch in draw(study.sources, [], 1, False, study.seed):
            digest.update(
                repr(
                    [patch.source.target, patch.source.dataset[patch.source.target.like].shape]
                ).encode()
            )
            for name in sorted(patch.fields):
                digest.update(patch.fields[name].tobytes())
    return digest.hexdigest()[:16]
