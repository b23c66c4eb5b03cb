"""What the user knows about each rate, as `eqdisc.discover` reads it for a table of rates."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

import eqdisc
from eqdisc import Capability
from eqdisc import expr as ex
from eqdisc.columns import find_column
from eqdisc.expr import Const, Expr, Var
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array
from eqdisc.options import split_words
from eqdisc_dynamics.likelihood.rates import Exprs
from eqdisc_dynamics.record import Record

_MAX_COMPLEXITY = 40  # of a proposed rate; longer ones follow the errors of the estimated rates
_PLAIN: Mapping[str, Any] = frozendict(noise="gaussian")  # the filter judges the noise, later


@attrs.frozen
class Prior:
    """As the user wrote it. A guess or a template may be given for each state, by its name."""

    operators: Collection[str] | None = None
    max_complexity: int | None = None
    guesses: Mapping[str, str | Sequence[str]] | Sequence[str] = ()
    template: Mapping[str, str] | str | None = None

    def mentions(self, name: str, record: Record) -> bool:
        """Whether a guess or a template uses a name that the record lacks."""
        found = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", repr([self.template, self.guesses]))
        return found is not None and name not in record.names

    def templates(self, record: Record) -> dict[int, str]:
        if isinstance(self.template, str) and len(record.sought) > 1:
            raise eqdisc.OptionError("with several states, give each template its state's name")
        if isinstance(self.template, str):
            return {record.sought[0]: self.template}
        found = _by_state(self.template or {}, record)
        if bound := found.keys() & set(record.parents):
            name = record.names[min(bound)]
            raise eqdisc.OptionError(f"the rate of {name} is {name}_t: give the template for that")
        return found

    def guesses_for(self, state: int, record: Record) -> Sequence[str]:
        if isinstance(self.guesses, Mapping):
            return split_words(_by_state(self.guesses, record).get(state, ()))
        return split_words(self.guesses)


def _by_state(values: Mapping[str, Any], record: Record) -> dict[int, Any]:
    names = record.names[: record.n_states]
    return {names.index(find_column(name, names)): value for name, value in values.items()}


@attrs.frozen(eq=False)
class _Listener:
    """A regressor that only learns what the host made of the user's words."""

    supports: ClassVar = frozenset(
        {Capability.OPERATORS, Capability.DEFINITIONS, Capability.GUESSES}
    )
    heard: list[eqdisc.Problem]

    def propose(self, problem: eqdisc.Problem, run: eqdisc.Run) -> Iterator[eqdisc.Proposal]:
        self.heard.append(problem)
        yield eqdisc.Proposal(Const(1, free=True))


@attrs.frozen(eq=False)
class KnownRate:
    """What is known of one state's rate."""

    record: Record
    state: int
    arguments: dict[str, Any]
    """Of `discover`."""
    template: str | None
    knowledge: Knowledge = attrs.field(factory=Knowledge)
    schema: eqdisc.Schema | None = None
    """That of `knowledge`, which may lack inputs that never vary."""
    notes: Sequence[str] = ()
    _prices: dict[str, float] = attrs.field(factory=dict, init=False)

    @classmethod
    def read(
        cls, prior: Prior, record: Record, state: int, points: Array, rate: Array
    ) -> KnownRate:
        units = {variable.name: variable.unit for variable in record.variables if variable.unit}
        given: dict[str, Any] = {
            "operators": prior.operators,
            "max_complexity": prior.max_complexity,
            "guesses": prior.guesses_for(state, record) or None,
        }
        if unit := record.rate_unit(state):
            given["units"] = units | {record.rate_name(state): unit}
        arguments = {key: value for key, value in given.items() if value is not None}
        known = cls(record, state, arguments, prior.templates(record).get(state))
        if not arguments:
            return known
        listener = _Listener([])
        table, target = known._table(points, rate)
        heard = eqdisc.discover(table, target, method=listener, **_PLAIN, **arguments)
        if not listener.heard:  # the rate is constant, so the host made no search
            return known
        problem, notes = listener.heard[0], [note for note in heard.notes if "guess" in note]
        return attrs.evolve(known, knowledge=problem.knowledge, schema=problem.schema, notes=notes)

    @property
    def guesses(self) -> list[Expr]:
        return [self._from(self.schema, guess) for guess in self.knowledge.guesses if self.schema]

    def nats(self, expr: Expr) -> float:
        """What a rate costs for going against what is known."""
        if self.schema is None:
            return 0.0
        if expr.shape not in self._prices:
            self._prices[expr.shape] = self.knowledge.nats(self._theirs(expr))
        return self._prices[expr.shape]

    def is_sound(self, expr: Expr) -> bool:
        """Whether it has a constant wherever one must carry a dimension."""
        theirs = self._theirs(expr) if self.schema else expr
        return all(repair(theirs) == theirs for repair in self.knowledge.repairs)

    def search(
        self, points: Array, rate: Array, regressor: eqdisc.Regressor, run: eqdisc.Run
    ) -> list[Expr]:
        """Formulas for the estimated rate, the likeliest first, with their constants free."""
        (table, target), outline = self._table(points, rate), None
        operators = self.knowledge.operators
        if self.template:
            outline, parts = ex.parse_template(
                self.template, self.record.names, operators=operators or ()
            )
            if not parts:
                equation = eqdisc.fit_formula(
                    self.template,
                    table,
                    target,
                    operators=self.arguments.get("operators", ()),
                    random_state=run.seed,
                )
                return [self._from(equation.schema, equation.expr)]
        result = eqdisc.discover(
            table,
            target,
            method=regressor,
            template=self.template,
            time_limit=None if run.deadline == math.inf else max(run.seconds_left, 0.05),
            max_evaluations=run.max_evaluations,
            n_jobs=run.threads,
            random_state=run.seed,
            registry=run.registry,
            **_PLAIN,
            **{key: value for key, value in self.arguments.items() if key != "guesses"},
        )
        run.spend(run.max_evaluations or 0)
        if result.interrupted:
            raise KeyboardInterrupt
        front = [result.best, *(e for e in result.front if e.complexity <= _MAX_COMPLEXITY)]
        exprs = [self._from(equation.schema, equation.expr) for equation in front]
        if outline is not None:
            return [_loosened_within(outline, expr) for expr in exprs]
        forms = [ex.expand(expr) for expr in exprs]  # a sum of terms is what the search can edit
        loose = [ex.loosen(form, inside=True) for form in forms]
        return [form for form in dict.fromkeys(loose) if ex.complexity(form) <= 2 * _MAX_COMPLEXITY]

    def _table(self, points: Array, rate: Array) -> tuple[dict[str, Array], str]:
        name = self.record.rate_name(self.state)
        return dict(zip(self.record.names, points.T, strict=True)) | {name: rate}, name

    def _from(self, schema: eqdisc.Schema, expr: Expr) -> Expr:
        return schema.reindex(expr, eqdisc.Schema(self.record.variables))

    def _theirs(self, expr: Expr) -> Expr:
        names = self.schema.names if self.schema else []
        inputs = [
            Var(names.index(v.name)) if v.name in names else Const(v.low, free=True)
            for v in self.record.variables
        ]
        return ex.substitute(expr, inputs)


def _loosened_within(outline: Expr, expr: Expr) -> Expr:
    """A filled template with every number free again, but for exponents and the template's own."""
    own = {abs(n.value) for n in ex.walk(outline) if isinstance(n, Const) and not n.free} | {0, 1}

    def loosened(node: Expr) -> Expr:
        if isinstance(node, ex.Call):
            is_power = ex.split_power(node)[0] is not node
            inner = (loosened(node.args[0]), node.args[1]) if is_power else map(loosened, node.args)
            return ex.Call(node.operator, tuple(inner))
        return (
            Const(node.value, True) if ex.is_number(node) and abs(node.value) not in own else node
        )

    return loosened(expr)


@attrs.frozen(eq=False)
class Known:
    rates: list[KnownRate | None]
    """None for a state whose rate is another state."""
    inputs: int

    @classmethod
    def read(cls, prior: Prior, record: Record, points: Array, rates: Array) -> Known:
        known = [
            KnownRate.read(prior, record, state, points, rate) if state in record.sought else None
            for state, rate in enumerate(np.asarray(rates).T)
        ]
        return cls(known, len(record.variables))

    @property
    def templated(self) -> list[int]:
        return [state for state, rate in enumerate(self.rates) if rate and rate.template]

    def allows_term(self, state: int, body: Expr) -> bool:
        rate = self.rates[state]
        return rate is not None and not rate.template and rate.knowledge.admits(body)

    def nats(self, exprs: Exprs) -> float:
        return sum(rate.nats(expr) for rate, expr in zip(self.rates, exprs, strict=True) if rate)

    def is_sound(self, exprs: Exprs) -> bool:
        return all(rate.is_sound(e) for rate, e in zip(self.rates, exprs, strict=True) if rate)
