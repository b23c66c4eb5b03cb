"""One population on one sample of rows, advanced a generation at a time.

Each parent has its own seed and broods are admitted in order, so threads change nothing but speed.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from eqdisc.numerics import Array
from eqdisc.numerics.least_squares import Data, aligned_zeros, minimiser
from eqdisc_hybrid.archive import Archive
from eqdisc_hybrid.bank import Bank, Vocabulary, fill_page, new_bank
from eqdisc_hybrid.breeding import Broods, breed, new_broods
from eqdisc_hybrid.crew import Crew
from eqdisc_hybrid.form import CAPACITY, INPUT, MAX_NODES, NODE
from eqdisc_hybrid.growing import Draft
from eqdisc_hybrid.lowering import new_bench
from eqdisc_hybrid.screening import new_screen

PARENTS = 24  # in a generation
EDITS = 6  # of each parent
PICKS = 3  # pieces that a screened edit tries
PAGES = 7  # in the bank
_PARENTS_PER_TASK = 3


class _Scratch:
    """One thread's arrays."""

    def __init__(self, rows: int) -> None:
        self.bench, self.screen = new_bench(rows), new_screen(rows, PICKS)
        self.draft = Draft(
            aligned_zeros(2 * 3 * MAX_NODES, rows).reshape(2, 3, MAX_NODES, rows),
            aligned_zeros(4, rows),
            np.zeros((PICKS + 1, CAPACITY), NODE),
            np.zeros(1, np.uint64),
        )


class Colony:
    def __init__(
        self, data: Data, words: Vocabulary, crew: Crew, rng: np.random.Generator, cap: float
    ) -> None:
        self.archive = Archive(cap)
        self._data, self._words, self._crew, self._rng = data, words, crew, rng
        rows = len(data.target)
        self._scratch = [_Scratch(rows) for _ in range(crew.size)]
        self._bank, self._spare = new_bank(PAGES, rows), new_bank(1, rows)
        self._broods = new_broods(PARENTS)
        self._generation = 0

    def settle(self, forms: Array) -> int:
        """Fit and admit the given forms. Returns the count of fits."""
        batches = (forms[start : start + PARENTS] for start in range(0, len(forms), PARENTS))
        return sum(self._breed(batch, edits=0, beside=[]) for batch in batches)

    def advance(self, veterans: Array) -> int:
        """Breed one generation while one page of the bank is renewed. Returns the count of fits."""
        parents = self.archive.choose(PARENTS, self._rng)
        donors = np.concatenate([parents, veterans])
        self._favour_inputs(donors)
        if self._generation == 0:
            pages = [Bank(*(array[i : i + 1] for array in self._bank)) for i in range(PAGES)]
            self._crew.run([self._filler(page, i == 0, donors) for i, page in enumerate(pages)])
        stale = self._generation % PAGES
        fits = self._breed(parents, EDITS, [self._filler(self._spare, stale == 0, donors)])
        for array, fresh in zip(self._bank, self._spare, strict=True):
            array[stale] = fresh[0]
        self._generation += 1
        return fits

    def _favour_inputs(self, forms: Array) -> None:
        """Among many inputs, give half of the draws to those that good forms use."""
        shares = self._words.input_shares
        if len(shares) > 4:
            live = np.arange(MAX_NODES) < forms["index"][:, :1]
            uses = np.bincount(forms["index"][live & (forms["op"] == INPUT)], minlength=len(shares))
            uses = np.minimum(uses, len(forms) / 2) ** 2
            shares[:] = 1 / len(shares) + uses / max(uses.sum(), 1) * min(len(shares) / 10, 3)

    def _seeds(self, count: int) -> Array:
        return self._rng.integers(2**64, size=count, dtype=np.uint64)

    def _filler(self, page: Bank, monomials: bool, donors: Array) -> Callable[[int], None]:
        rng = self._seeds(1)

        def fill(thread: int) -> None:
            bench, draft = self._scratch[thread].bench, self._scratch[thread].draft
            fill_page(
                minimiser(),
                page,
                monomials,
                self._words,
                donors,
                self._data,
                bench,
                draft.children,
                draft.rows[0],
                rng,
            )

        return fill

    def _breed(self, parents: Array, edits: int, beside: Sequence[Callable[[int], None]]) -> int:
        seeds, bars = self._seeds(len(parents)), self.archive.bars()

        def work(some: slice, thread: int) -> None:
            scratch = self._scratch[thread]
            breed(
                minimiser(),
                parents[some],
                seeds[some],
                edits,
                bars,
                self.archive.tried,
                self._bank,
                self._words,
                self._data,
                scratch.bench,
                scratch.draft,
                scratch.screen,
                Broods(self._broods.forms[some], self._broods.records[some]),
            )

        step = _PARENTS_PER_TASK if self._crew.size > 1 else PARENTS
        tasks = [partial(work, slice(i, i + step)) for i in range(0, len(parents), step)]
        self._crew.run([*beside, *tasks])
        return self.archive.admit(*(array[: len(parents)] for array in self._broods))
