"""The search: every tree up to a depth, and then the best one grown a branch at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eqdisc import Problem, Proposal, Rows, Run, Scaling
from eqdisc.expr import named_constants, unname_constants
from eqdisc.numerics import fit_constants, fit_nats
from eqdisc_strech.program import Choices, Outcome, Program
from eqdisc_strech.trees import BINARY, UNARY, UNIT, Symbol, Tree, depth_of, nodes_below
from eqdisc_strech.visitor import Symbols

_ROWS = 500  # on which each tree that is reached is fitted, in well under a millisecond
_EXACT_ROWS = _GROWING_ROWS = 6  # in a program: each row adds a variable for every node
_BOUNDING_ROWS = 24  # in a proof, which seldom finishes with more
_JUDGED_ROWS = 24  # a tree is ranked as if on so few: its errors are of form, not noise
_STARTS = 4  # either sign of the first two sums
_START_SIZE = 0.6  # of a sum's constant: not 1, at which like terms cancel
_PASSES = 30  # of a tree's fit, which has few constants
_NEIGHBOURHOOD_NODES = 400  # of branch and bound: about the trees in one freed branch
_UNLIMITED_NODES = 20_000  # for a run with no limit at all: some seconds
_MOST_NODES = 2**31  # that SCIP can count
_EXACT = 1e-18  # a mean squared error, on a target whose mean square is 1
_GAP_TOLERANCE = 0.002  # twice the solver's own, at which a tree counts as proved
_SAME_ERROR = 1e-3  # the share by which two fits of one tree may differ
_LOOSER_CEILING = 1.5  # times a tree's error: on a few rows, a better tree may look worse
_NEWS = 8  # trees proposed at once; each costs the host a polish
_PATIENCE = 5  # trees grown with no gain, after which the rest are seldom better
# Shares of the budget that is left. Seeking no error is the likelier to succeed, so it gets more.
_HEAD_START_SHARE, _LEVEL_SHARE, _EXACT_SHARE = 0.25, 0.5, 0.6
_EXACT_TURNS, _LEAST_TURNS = 1.5, 0.6  # fair shares of a neighbourhood: most end early


class _Fitted(NamedTuple):
    error: float
    nats: float
    tree: Tree


def construct(problem: Problem, run: Run, depth: int, max_depth: int) -> Iterator[Proposal]:
    search = _Search(problem, run)
    try:
        yield from search.news()
        for level in range(1, depth + 1):
            if level > 1:  # a good tree in hand lets the solver prune
                with run.share(_HEAD_START_SHARE) as part:
                    search.grow(level, part)
                yield from search.news()
            if not search.over:
                search.exhaust(level, _LEVEL_SHARE if max_depth > level else 1.0)
                yield from search.news()
        idle = 0
        while idle < _PATIENCE and max_depth > depth and not search.over:
            idle = 0 if search.grow(max_depth, run) else idle + 1
            yield from search.news()
    finally:
        run.note(search.verdict(depth))


class _Search:
    def __init__(self, problem: Problem, run: Run) -> None:
        raw = problem.sample(_ROWS, run.seed)
        self._run, self._scaling = run, Scaling.of(raw)
        self._rows = self._scaling.apply(raw)
        self._order = np.random.default_rng(run.seed).permutation(len(raw.y))
        self._sampled = len(raw.y) / problem.n_rows
        self._leaves: list[Symbol] = [*range(raw.X.shape[1]), UNIT]
        self._operators = [op for op in (*BINARY, *UNARY) if problem.knowledge.allows(op)]
        self._news: list[_Fitted] = []
        self._fitted: dict[str, _Fitted] = {}
        self._grown: set[tuple[str, int]] = set()
        self._visited: set[frozenset[tuple[int, Symbol]]] = set()
        self._bounds: dict[int, float] = {}
        """The error that no tree up to each depth can get under."""
        for leaf in self._leaves:
            self._visit({1: leaf})

    def _best(self, depth: float = math.inf) -> _Fitted:
        fits = (fit for fit in self._fitted.values() if fit.tree.depth <= depth)
        return min(fits, key=lambda fit: (max(fit.error, _EXACT / 2), fit.nats))

    @property
    def exact(self) -> bool:
        return self._best().error < _EXACT

    @property
    def over(self) -> bool:
        return self.exact or self._run.expired

    def verdict(self, depth: int) -> str:
        """What is proved about the trees, before the host polishes them."""
        reached = self._best().tree.depth
        grown = f"Sequential construction reached depth {reached}. " * (reached > depth)
        if self.exact:
            return f"{grown}A tree of depth {reached} has no error, so it is proved optimal."
        gap = 1 - self._bounds.get(depth, 0) / self._best(depth).error
        if gap < _GAP_TOLERANCE:
            return f"{grown}The best tree up to depth {depth} is proved optimal for that depth."
        return f"{grown}Up to depth {depth}, the gap to the least possible error is {gap:.0%}."

    def news(self) -> Iterator[Proposal]:
        """The trees that have led since the last call."""
        news, self._news = sorted(self._news, key=lambda fit: fit.nats)[:_NEWS], []
        for error, _, tree in news:
            details = {"depth": tree.depth, "exact": error < _EXACT}
            expr = unname_constants(tree.named_expr())
            for proposal in self._scaling.proposals(expr, self._run):
                yield Proposal(proposal.expr, details=details)

    def exhaust(self, depth: int, share: float) -> None:
        """Search every tree up to a depth: for one with no error, and then for the least."""
        choices = self._free(1, depth)
        with self._run.share(_EXACT_SHARE * share) as run:
            self._seek_exact(choices, run, None)
        if not self.over:
            count = len(self._rows.y)
            with self._run.share((1 - _EXACT_SHARE) * share / (1 - _EXACT_SHARE * share)) as run:
                ceiling = (1 + _SAME_ERROR) * self._best(depth).error * count
                bound = self._seek_least(
                    choices, self._some_rows(_BOUNDING_ROWS), ceiling, run, None
                )
            # The squared error on some of the rows bounds that on all of them.
            self._bounds[depth] = self._sampled * bound / count

    def grow(self, max_depth: int, run: Run) -> bool:
        """Take a good tree, and free one branch at a time with the rest held. True on a gain."""
        fresh = {k: fit for k, fit in self._fitted.items() if (k, max_depth) not in self._grown}
        if not fresh or self.over:
            return False
        key, before = (
            min(fresh, key=lambda k: fresh[k].nats),
            min(f.nats for f in self._fitted.values()),
        )
        self._grown.add((key, max_depth))
        error, _, tree = fresh[key]
        around = list(self._neighbourhoods(tree, max_depth))
        for k, choices in enumerate(around):
            if not (self.exact or run.expired):
                with run.share(min(_EXACT_TURNS / (len(around) - k), _LEVEL_SHARE)) as part:
                    self._seek_exact(choices, part, _NEIGHBOURHOOD_NODES)
        rows = self._some_rows(_GROWING_ROWS)
        for k, choices in enumerate(around):
            if not (self.exact or run.expired):
                with run.share(_LEAST_TURNS / (len(around) - k)) as part:
                    self._seek_least(
                        choices,
                        rows,
                        _LOOSER_CEILING * error * len(rows.y),
                        part,
                        _NEIGHBOURHOOD_NODES,
                    )
        return min(fit.nats for fit in self._fitted.values()) < before

    def _neighbourhoods(self, tree: Tree, max_depth: int) -> Iterator[Choices]:
        def held(own: Tree) -> dict[int, list[Symbol]]:
            return {node: [symbol] for node, symbol in own.symbols.items()}

        for node, symbol in sorted(tree.symbols.items()):
            if (lowered := tree.under(node)).depth <= max_depth:
                # A new operator above the branch, with a small free branch beside it.
                beside = self._free(2 * node + 1, min(max_depth - depth_of(node) - 1, 1))
                yield held(lowered) | {node: [*self._operators]} | beside
            if symbol in self._operators and node > 1:
                below = set(nodes_below(node, tree.depth))
                yield {n: own for n, own in held(tree).items() if n not in below} | self._free(
                    node, 1
                )

    def _free(self, node: int, levels: int) -> dict[int, list[Symbol]]:
        last = depth_of(node) + levels
        return {
            n: [*self._leaves, *self._operators * (depth_of(n) < last)]
            for n in nodes_below(node, levels)
        }

    def _some_rows(self, count: int) -> Rows:
        return self._rows.take(self._order[:count])

    def _seek_exact(self, choices: Choices, run: Run, max_nodes: int | None) -> None:
        """A few rows are enough to rule most trees out."""
        program = Program(choices, self._some_rows(_EXACT_ROWS), self._run.seed)
        program.demand_no_error()
        self._solve(program, False, run, max_nodes)

    def _seek_least(
        self, choices: Choices, rows: Rows, ceiling: float, run: Run, max_nodes: int | None
    ) -> float:
        """A bound on the sum of squared errors. It is of use only if the nodes are not limited."""
        program = Program(choices, rows, self._run.seed)
        program.demand_least_error(ceiling)
        return min(self._solve(program, max_nodes is None, run, max_nodes).bound, ceiling)

    def _solve(self, program: Program, proving: bool, run: Run, max_nodes: int | None) -> Outcome:
        if run.max_evaluations is not None:
            max_nodes = min(max(run.max_evaluations - run.evaluations, 1), max_nodes or _MOST_NODES)
        elif run.deadline == math.inf:
            max_nodes = max_nodes or _UNLIMITED_NODES
        outcome = program.solve(self._visit, proving, run.seconds_left, max_nodes)
        run.spend(outcome.nodes + 1)
        for tree in outcome.trees:
            self._fit(tree)
        return outcome

    def _visit(self, symbols: Symbols) -> bool:
        """Fit a tree from either sign of its first few constants. True if it has no error."""
        if (key := frozenset(symbols.items())) in self._visited:
            return False
        self._visited.add(key)
        sums = [node for node, symbol in symbols.items() if symbol == "add"]
        signs = itertools.product((_START_SIZE, -_START_SIZE), repeat=len(sums))
        starts = itertools.islice(signs, _STARTS)
        trees = (Tree(symbols, dict(zip(sums, start, strict=True))) for start in starts)
        return any(self._fit(tree) < _EXACT for tree in trees)

    def _fit(self, tree: Tree) -> float:
        """Fit a tree's constants on all rows, keep it, and give its error."""
        fit = fit_constants(tree.named_expr(), *self._rows, max_passes=_PASSES)
        key, error = unname_constants(fit.expr).shape, fit.rms * fit.rms
        if error < (1 - _SAME_ERROR) * getattr(self._fitted.get(key), "error", math.inf):
            constants = {int(name[1:]): c.value for name, c in named_constants(fit.expr).items()}
            nats = fit_nats(fit, _JUDGED_ROWS, self._rows.X.shape[1], resolution=_EXACT**0.5)
            fitted = _Fitted(error, nats, tree._replace(constants=constants))
            if not any(r.error <= error and r.nats <= fitted.nats for r in self._fitted.values()):
                self._news.append(fitted)
            self._fitted[key] = fitted
        return error
