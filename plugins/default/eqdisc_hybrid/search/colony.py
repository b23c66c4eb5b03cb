"""One population of forms on one sample of rows, advanced a generation at a time."""

from typing import NamedTuple

import numpy as np

from eqdisc.numerics import Array
from eqdisc.numerics.least_squares import Data, aligned_zeros, minimiser
from eqdisc_hybrid.edits.bank import fill_page, new_bank
from eqdisc_hybrid.edits.parts import Draft
from eqdisc_hybrid.edits.screen import new_screen
from eqdisc_hybrid.edits.switches import BINS
from eqdisc_hybrid.edits.vocabulary import Vocabulary
from eqdisc_hybrid.forms.bench import Routines, new_bench
from eqdisc_hybrid.forms.nodes import CAPACITY, INPUT, MAX_NODES, NODE
from eqdisc_hybrid.search.archive import Aim, new_archive
from eqdisc_hybrid.search.audit import Audit
from eqdisc_hybrid.search.generation import Site, breed

_PARENTS = 24  # in a generation, which then lasts milliseconds: the clock is read between them
_EDITS = 6  # of each parent, to share the cost of linearising it
_PICKS = 3  # pieces that a screened edit goes on to fit; the screen is only right to first order
_PAGES = 7  # in the bank, of which each generation renews one
_USUAL_NODES, _EFFORT_POWER = 20, 1.5  # past the first, a fit's time grows as about this power
_FEW_INPUTS = 4  # so few are all drawn alike
_INPUTS_PER_FAVOUR, _MAX_FAVOUR = 10, 3.0  # at 10 inputs, those in use get half of the draws


class Setting(NamedTuple):
    """What a colony's forms are made of, and what they are judged on."""

    data: Data
    words: Vocabulary
    audit: Audit
    routines: Routines


class Colony:
    def __init__(self, setting: Setting, seed: int) -> None:
        data, words, audit, routines = setting
        rows = len(data.target)
        draft = Draft(
            planes=aligned_zeros(2 * 3 * MAX_NODES, rows).reshape(2, 3, MAX_NODES, rows),
            rows=aligned_zeros(4, rows),
            bins=np.zeros((2, BINS)),
            children=np.zeros((_PICKS + 1, CAPACITY), NODE),
            rng=np.array([seed], np.uint64),
        )
        words = words._replace(input_shares=words.input_shares.copy())
        bench = new_bench(max(rows, len(audit.probes.target)), routines)
        self.archive, self.fits, self.age = new_archive(), 0, 0
        self.effort = 0.0
        """The fits in its generations, each counted by the length of its form."""
        self._site = Site(self.archive, words, data, audit, bench, draft, new_screen(rows, _PICKS))
        self._bank, self._parents = new_bank(0, 0), np.zeros((0, MAX_NODES), NODE)

    def settle(self, forms: Array) -> None:
        """Fit and admit the given forms."""
        self.fits += breed(minimiser(), forms, 0, Aim(0.0, 0.0, 0.0), self._bank, self._site)

    def advance(self, aim: Aim, veterans: Array) -> None:
        """Breed one generation, with pieces from the last one's parents and from `veterans`."""
        site, donors = self._site, np.concatenate([self._parents, veterans])
        donors = donors[donors["index"][:, 0] > 1]  # an empty archive gives no parent
        self._favour_inputs(donors)
        if self.age == 0:
            self._bank = new_bank(_PAGES, len(site.data.target))
            self._parents = np.zeros((_PARENTS, MAX_NODES), NODE)
        for page in [self.age % _PAGES] if self.age else range(_PAGES):
            fill_page(
                minimiser(), self._bank, page, site.words, donors, site.data, site.bench, site.draft
            )
        fits = breed(minimiser(), self._parents, _EDITS, aim, self._bank, site)
        length = max(self._parents["index"][:, 0].mean() / _USUAL_NODES, 1.0)
        self.fits, self.effort = self.fits + fits, self.effort + fits * length**_EFFORT_POWER
        self.age += 1

    def _favour_inputs(self, forms: Array) -> None:
        """Among many inputs, draw more often those that good forms use."""
        shares = self._site.words.input_shares
        if len(shares) > _FEW_INPUTS:
            live = np.arange(MAX_NODES) < forms["index"][:, :1]
            counts = np.bincount(forms["index"][live & (forms["op"] == INPUT)], None, len(shares))
            uses = np.minimum(counts, len(forms) / 2) ** 2
            favour = min(len(shares) / _INPUTS_PER_FAVOUR, _MAX_FAVOUR)
            shares[:] = 1 / len(shares) + favour * uses / max(float(uses.sum()), 1.0)
