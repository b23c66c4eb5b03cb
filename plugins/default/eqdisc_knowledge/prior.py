"""What the user knows, from their words to a problem's `knowledge`."""

from functools import partial
from typing import Any

import attrs
import numpy as np

from eqdisc import Capability, OptionError, Problem, Run, option
from eqdisc.errors import suggestion
from eqdisc.expr import (
    Definition,
    Expr,
    free_constants,
    loosen,
    parse,
    read_operators,
    unname_constants,
)
from eqdisc.knowledge import OPERATOR_NAMES
from eqdisc.numerics import evaluate, fit_from_anywhere
from eqdisc.options import describe_options, split_words
from eqdisc.search import Job
from eqdisc_knowledge.constraints import ConstraintReader
lazy from eqdisc_knowledge.constrained_fit import constrained

_SIGNS = frozendict({"+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow", "^": "pow"})
_ROWS = 500  # on which guesses are fitted, and constraints checked beside their own points
_GUESS_EFFORT = 0.3  # of the usual count of starts, since the search goes on from there


def _operator_names(words: Any) -> Any:
    return words and read_operators(_SIGNS.get(word, word) for word in split_words(words))


@attrs.frozen
class _Words:
    operators: Any = attrs.field(default=None, converter=_operator_names)
    max_complexity: int | None = option(None, "the most symbols", kind=int, low=2)
    guesses: Any = option((), "formulas to start from")
    template: str | None = option(None, "a formula with unknown functions", kind=str)
    baseline: str | None = option(None, "a formula to add a correction to", kind=str)
    constraints: Any = option((), "signs, bounds, trends and values")


def informed(job: Job) -> Job:
    """The job with its arguments in its problem's knowledge. What the method lacks is refused."""
    words = _Words(
        **{k: job.arguments[k] for k in job.arguments.keys() & attrs.fields_dict(_Words)}
    )
    defined = {name for name in words.operators or () if isinstance(name, Definition)}
    if unknown := set(words.operators or ()) - defined - OPERATOR_NAMES:
        raise OptionError(
            f"no operator is called {min(unknown)!r}.{suggestion(min(unknown), OPERATOR_NAMES)}"
        )
    if words.operators is not None:
        job.require(Capability.OPERATORS, "a choice of operators")
    if defined:
        job.require(Capability.DEFINITIONS, "operators that are defined as formulas")
    if words.guesses:
        job.require(Capability.GUESSES, "guesses")
    operators = None if words.operators is None else frozenset(words.operators)
    reader = ConstraintReader(job.problem.schema, job.problem.sample(_ROWS).X, operators)
    constraints = tuple(c for text in words.constraints for c in reader.read(text))
    problem = job.problem.knowing(
        operators=operators,
        max_complexity=words.max_complexity,
        constraints=constraints,
        constrain=partial(constrained, constraints) if constraints else None,
        bounds=job.arguments.get("bounds", {}),
        templated=bool(words.template or words.baseline) or job.supports(Capability.VERBATIM),
    )
    problem = problem.knowing(
        guesses=tuple(_guess(text, problem, job.run) for text in words.guesses)
    )
    given = {key: value for key, value in describe_options(words).items() if value}
    return attrs.evolve(job, problem=problem, origin={**job.origin, **given})


def _guess(text: str, problem: Problem, run: Run) -> Expr:
    """The guess with its constants fitted. A note says why, if it cannot compete as it is."""
    expr = parse(text, problem.schema.names, constants=True, operators=problem.knowledge.operators)
    if free_constants(expr):
        expr = fit_from_anywhere(expr, *problem.sample(_ROWS), effort=_GUESS_EFFORT).expr
    expr, known = loosen(unname_constants(expr), inside=True), problem.knowledge
    if not np.isfinite(evaluate(expr, problem.sample(problem.n_rows).X)).all():
        run.note(f"The guess {text!r} cannot be picked: it is undefined on some rows.")
    elif not known.admits(expr):
        run.note(
            f"The guess {text!r} cannot be picked: it goes beyond operators or max_complexity."
        )
    elif broken := known.broken(expr):
        run.note(f"The guess {text!r}, as first fitted, breaks: {'; '.join(broken)}.")
    return expr
