"""The stage for each kind of knowledge."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import attrs

from eqdisc import Capability, OptionError
from eqdisc.search import Estimate, Findings, Job, Proceed, Stage
lazy from eqdisc.columns import Table
lazy from eqdisc.expr import parse, parse_template
lazy from eqdisc_knowledge.constrained_search import UnderConstraints
lazy from eqdisc_knowledge.dimensions import InDimensionlessGroups, dimensional_nats
lazy from eqdisc_knowledge.groups import AcrossGroups, GivenAcrossGroups
lazy from eqdisc_knowledge.holdout import Split, check_groups_are_seen, pick_by_holdout
lazy from eqdisc_knowledge.prior import informed
lazy from eqdisc_knowledge.templates import InTemplate
lazy from eqdisc_units.analysis import Units


class Holdout(Stage):
    """Keeps some rows from the search, and picks by them."""

    rank: ClassVar = 10
    arguments: ClassVar = ("holdout",)

    def select(self, table: Table, arguments: Mapping[str, Any]) -> Table:
        if "holdout" not in arguments:
            return table
        return Split.read(arguments["holdout"]).inputs(table, arguments.get("groups"))

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        if "holdout" not in job.arguments:
            return proceed(attrs.evolve(job, origin={**job.origin, "holdout": None}))
        problem, split = job.problem, Split.read(job.arguments["holdout"])
        job = attrs.evolve(job, origin={**job.origin, "holdout": split.text})
        mask = split.held(job.table, problem.positions(problem.n_rows), job.run.seed)
        if (group := problem.knowledge.group) is not None:
            check_groups_are_seen(
                problem.sample(problem.n_rows).X[:, group], mask, problem.knowledge.group_labels
            )
        found = proceed(attrs.evolve(job, problem=problem.take(~mask)))
        front, best = pick_by_holdout(
            found.front, problem.schema, problem.sample(problem.n_rows).take(mask)
        )
        return attrs.evolve(found, front=tuple(front), best=best, alternatives=())


class Prior(Stage):
    """Holds every method to the user's operators, size, constraints and bounds; adds guesses."""

    rank: ClassVar = 30
    arguments: ClassVar = (
        "operators",
        "max_complexity",
        "guesses",
        "constraints",
        "bounds",
        "template",
        "baseline",
    )

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        with job.run.off_the_clock():
            job = informed(job)
        found = proceed(job)
        pick = found.best.schema.reindex(found.best.expr, job.problem.schema)
        if not (broken := job.problem.knowledge.broken(pick)):
            return found
        note = "No equation that was found obeys every constraint; the pick breaks: "
        note += f"{'; '.join(dict.fromkeys(broken))}."
        return attrs.evolve(found, notes=tuple(dict.fromkeys([*found.notes, note])))


class Templates(Stage):
    """Fills in the unknown parts of a template, or adds a correction to a baseline."""

    rank: ClassVar = 70

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        template, baseline = job.arguments.get("template"), job.arguments.get("baseline")
        names, operators = job.problem.schema.names, job.problem.knowledge.operators
        if template and baseline:
            raise OptionError(
                "give a template or a baseline, not both: a template can hold a baseline"
            )
        if baseline:
            parse(baseline, names, constants=True, operators=operators)
            template = f"({baseline}) + correction()"
        if not template:
            return proceed(job)
        job.require(Capability.WEIGHTS, "a template or a baseline, which need sample weights")
        if not parse_template(template, names, operators=operators)[1]:
            raise OptionError("the template has no unknown function, such as f(x); use fit_formula")
        return proceed(job.wrapped(InTemplate(job.regressor, template)))


class Groups(Stage):
    """Fits one form to several groups of rows."""

    rank: ClassVar = 80

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        if "groups" in job.arguments and "bounds" in job.arguments:
            raise OptionError("bounds cannot be combined with groups")
        if job.problem.knowledge.group is None:
            return proceed(job)
        wrapper = GivenAcrossGroups if job.supports(Capability.VERBATIM) else AcrossGroups
        return proceed(job.wrapped(wrapper(job.regressor)))


class Dimensions(Stage):
    """Keeps equations dimensionally sound, and first seeks a law in dimensionless groups."""

    rank: ClassVar = 90

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        schema, known = job.problem.schema, job.problem.knowledge
        has_units = schema.target.unit and any(variable.unit for variable in schema.inputs)
        if not has_units or job.supports(Capability.VERBATIM):
            return proceed(job)
        units = Units(schema)
        for note in units.notes:
            job.run.note(note)
        problem = job.problem.knowing(
            preferences=(*known.preferences, partial(dimensional_nats, units)),
            repairs=(*known.repairs, units.make_sound),
        )
        if job.supports(Capability.WEIGHTS) and not known.templated and known.group is None:
            job = job.wrapped(InDimensionlessGroups(job.regressor, units))
        return proceed(attrs.evolve(job, problem=problem))


class Constraints(Stage):
    """Searches as if there were no constraints, and then, if need be, with them as a guide."""

    rank: ClassVar = 95

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        if not job.problem.knowledge.constraints or job.supports(Capability.VERBATIM):
            return proceed(job)
        return proceed(
            job.wrapped(UnderConstraints(job.regressor, job.supports(Capability.WEIGHTS)))
        )
