"""The rules that rewrite a formula to an equal one."""

import math
from collections.abc import Iterator
from itertools import combinations

import attrs

from eqdisc.expr.tree import (
    ONE,
    ZERO,
    Call,
    Const,
    Expr,
    Var,
    add,
    call,
    is_call,
    is_number,
    is_whole,
    mul,
    power,
    split_power,
    split_term,
    terms,
    within_arguments,
)

_SAME = 1e-10  # fitted constants that agree this closely are taken as equal


def _settle(expr: Expr) -> Expr:
    """Make a term's coefficient exactly 1 or -1 where arithmetic has left it nearly so."""
    coefficient, factors = split_term(expr)
    if coefficient is not ONE and abs(abs(coefficient.value) - 1) < _SAME:
        return mul(Const(round(coefficient.value)), *factors)
    return expr


def _scaled(total: Expr, by: Expr) -> Expr:
    return add(*(_settle(mul(term, by)) for term in terms(total)))


def _exponents(term: Expr) -> dict[Expr, Const]:
    return dict(map(split_power, split_term(term)[1]))


def _split_offset(total: Expr) -> tuple[Expr, Const | None]:
    *rest, last = terms(total)
    return (add(*rest), last) if is_number(last) else (total, None)


@attrs.frozen
class Rewriter:
    """Each method yields forms equal to the node that it is given."""

    positive: frozenset[int]

    def anywhere(self, expr: Expr) -> Iterator[Expr]:
        if not isinstance(expr, Call):
            return
        yield from self._here(expr)
        yield from map(_settle, within_arguments(expr, self.anywhere))

    def _here(self, node: Call) -> Iterator[Expr]:
        match node.operator:
            case "add":
                yield from self._factor(node)
                yield from self._complete_square(node)
                yield from self._join_pairs(node)
                yield from self._factor_bracket(node)
                yield from self._enter_switch(node)
            case "mul":
                yield from self._absorb(node)
                yield from self._join_factors(node)
                yield from self._enter_switch(node)
            case "min" | "max" | "where":
                yield from self._leave_switch(node)
            case "pow":
                yield from self._open_power(node)
            case "sin" | "cos":
                yield from self._shift_phase(node)
            case "exp" | "log" | "abs":
                yield from self._lift_constant(node)
            case "tanh":
                yield 1 - 2 / (call("exp", _scaled(node.args[0], Const(2))) + 1)
            case "asin":
                yield Const(math.pi / 2) - call("acos", node.args[0])
        if node.operator in ("sin", "tanh", "asin", "atan", "tan"):
            yield -call(node.operator, _scaled(node.args[0], Const(-1)))

    def _is_positive(self, expr: Expr) -> bool:
        if isinstance(expr, Var):
            return expr.index in self.positive
        if isinstance(expr, Const):
            return expr.value > 0
        if is_call(expr, "add", "mul"):
            return all(map(self._is_positive, expr.args))
        base, exponent = split_power(expr)
        if base is not expr:
            return exponent.value % 2 != 1 or self._is_positive(base)
        return is_call(expr, "exp", "abs", "cosh")

    def _distribute(self, term: Expr, exponent: Const) -> Expr:
        """A term to a power, factor by factor where signs allow."""
        coefficient, factors = split_term(term)
        if not (is_whole(exponent) or all(map(self._is_positive, (coefficient, *factors)))):
            return power(term, exponent)
        parts = [power(coefficient, exponent)] if coefficient != ONE else []
        for factor in factors:
            base, inner = split_power(factor)
            opens = self._is_positive(base)
            parts.append(power(base, inner * exponent) if opens else power(factor, exponent))
        return mul(*parts)

    def _factor(self, total: Call) -> Iterator[Expr]:
        """`a*b + a*c + d` to `a*(b + c) + d`, for a shared base or an equal coefficient."""
        groups: dict[object, list[Expr]] = {}
        for term in total.args:
            size = abs(split_term(term)[0].value)
            for key in (*_exponents(term), *[f"{size:.9e}"] * (size != 1)):
                groups.setdefault(key, []).append(term)
        for group in dict.fromkeys(tuple(group) for group in groups.values() if len(group) > 1):
            powers = [_exponents(term) for term in group]
            shared = [
                power(base, min((p[base] for p in powers), key=lambda e: abs(e.value)))
                for base in powers[0]
                if all(base in p for p in powers)
            ]
            rest = [term for term in total.args if term not in group]
            for coefficient in dict.fromkeys(split_term(term)[0] for term in group[:3]):
                common = mul(coefficient, *shared)
                if common != ONE:
                    yield add(mul(common, _divided(add(*group), common)), *rest)

    def _factor_bracket(self, total: Call) -> Iterator[Expr]:
        """`a*(b - 1) - b + 1` to `(a - 1)*(b - 1)`: a bracket whose terms stand loose beside it."""
        loose = {split_term(term)[1]: term for term in total.args}
        for term in total.args:
            for bracket in (f for f in split_term(term)[1] if is_call(f, "add")):
                twins = [loose.get(split_term(inner)[1]) for inner in bracket.args]
                ratios = [t / inner for t, inner in zip(twins, bracket.args, strict=True) if t]
                values = [ratio.value for ratio in ratios if is_number(ratio)]
                if len(values) == len(twins) and max(values) - min(values) < _SAME * abs(values[0]):
                    rest = (t for t in total.args if t is not term and t not in twins)
                    yield add(bracket * (term / bracket + _settle(ratios[0])), *rest)

    def _complete_square(self, total: Call) -> Iterator[Expr]:
        """`a**2 + 2*a*b + b**2` to `(a + b)**2`, where the third term is there to cancel."""
        squares = [t for t in total.args if all(e.value % 2 == 0 for e in _exponents(t).values())]
        by_factors = {split_term(term)[1]: term for term in total.args}
        for first, second in combinations(squares, 2):
            a, b = (
                mul(*(base ** (e.value / 2) for base, e in _exponents(term).items()))
                for term in (first, second)
            )
            cross = by_factors.get(split_term(a * b)[1])
            if cross is None or cross in (first, second):
                continue
            lead, last = split_term(first)[0], split_term(second)[0]
            shift = split_term(cross)[0] / (2 * lead)
            left = last - lead * shift**2
            rest = [term for term in total.args if term not in (first, second, cross)]
            if is_number(left) and abs(left.value) > _SAME * abs(last.value):
                rest.append(left * b**2)
            yield add(lead * (a + _settle(shift * b)) ** 2, *rest)

    def _join_pairs(self, total: Call) -> Iterator[Expr]:
        """`c*log(a) - c*log(b)` to `c*log(a/b)`; `c - c*cos(2*u)` to `2*c*sin(u)**2`."""
        for term in total.args:
            coefficient, factors = split_term(term)
            if len(factors) != 1 or not is_call(factors[0], "log", "cos"):
                continue
            (argument,) = factors[0].args
            for other in total.args:
                ratio, other_factors = split_term(_settle(other / coefficient))
                rest = [t for t in total.args if t is not term and t is not other]
                if other is term or len(other_factors) > 1:
                    continue
                if factors[0].operator == "log" and not other_factors:
                    yield add(coefficient * call("log", call("exp", ratio) * argument), *rest)
                elif ratio.free or abs(ratio.value) != 1:
                    continue
                elif factors[0].operator == "cos" and not other_factors:
                    half = call("cos" if ratio == ONE else "sin", _scaled(argument, Const(0.5)))
                    yield add(2 * ratio * coefficient * half**2, *rest)
                elif factors[0].operator == "log" and is_call(other_factors[0], "log"):
                    joined = argument * other_factors[0].args[0] ** ratio
                    yield add(coefficient * call("log", joined), *rest)

    def _absorb(self, product: Call) -> Iterator[Expr]:
        """Move a factor, or all the others, into a bracket."""
        for i, factor in enumerate(product.args):
            base, exponent = split_power(factor)
            if not is_call(base, "add") or exponent.free:
                continue
            others = product.args[:i] + product.args[i + 1 :]
            for moved in dict.fromkeys((*others, mul(*others))):
                if abs(exponent.value) == 1 or self._is_positive(moved):
                    root = self._distribute(moved, Const(1 / exponent.value))
                    yield mul(*others, moved**-1, _scaled(base, root) ** exponent)
            if exponent == ONE:
                for form in self._rescale(base, ONE):
                    yield _settle(mul(form, *others))

    def _join_factors(self, product: Call) -> Iterator[Expr]:
        """`sqrt(a)/sqrt(b)` to `sqrt(a/b)`, and likewise exponentials and conjugate brackets."""
        powers = _exponents(product)
        for size in dict.fromkeys(abs(e.value) for e in powers.values() if not is_whole(e)):
            group = {base: e for base, e in powers.items() if abs(abs(e.value) - size) < _SAME}
            if len(group) > 1:
                inner = mul(*(base ** math.copysign(1, e.value) for base, e in group.items()))
                exponent = Const(size, any(e.free for e in group.values()))
                rest = (f for f in product.args if split_power(f)[0] not in group)
                yield mul(power(inner, exponent), *rest)
        for (a, p), (b, q) in combinations(powers.items(), 2):
            rest = (f for f in product.args if split_power(f)[0] not in (a, b))
            if is_call(a, "exp") and is_call(b, "exp"):
                yield mul(call("exp", _scaled(a.args[0], p) + _scaled(b.args[0], q)), *rest)
            elif is_call(a, "add") and is_call(b, "add") and p == q:
                yield mul(add(*(_scaled(a, term) for term in b.args)) ** p, *rest)
            elif is_call(a, "cos") and b == Call("sin", a.args) and p.value == -q.value:
                yield mul(call("tan", *a.args) ** q, *rest)

    def _open_power(self, node: Call) -> Iterator[Expr]:
        base, exponent = split_power(node)
        if is_call(base, "add"):
            yield from self._rescale(base, exponent)
            yield from self._hyperbolic(base, exponent)
            if exponent == Const(2):
                yield add(*(_scaled(base, term) for term in base.args))
        elif is_call(base, "sin", "cos") and exponent == Const(2):
            doubled = call("cos", _scaled(base.args[0], Const(2)))
            yield Const(0.5) + Const(0.5 if base.operator == "cos" else -0.5) * doubled
        elif is_call(base, "tanh") and exponent == Const(-1):
            yield 1 + 2 / (call("exp", _scaled(base.args[0], Const(2))) - 1)
        elif is_call(base, "exp"):
            yield call("exp", _scaled(base.args[0], exponent))
        elif is_call(base, "abs") and exponent.value % 2 == 0:
            yield base.args[0] ** exponent
        elif is_call(base, "mul") and exponent is not ONE:
            out = [factor for factor in base.args if self._is_positive(factor)]
            kept = mul(*(factor for factor in base.args if factor not in out))
            yield mul(*(self._distribute(factor, exponent) for factor in out), kept**exponent)

    def _hyperbolic(self, total: Call, exponent: Const) -> Iterator[Expr]:
        """`1/(exp(2*u) + 1)` to `(1 - tanh(u))/2`, and `1/(exp(2*u) - 1)` to
        `(1/tanh(u) - 1)/2`.
        """
        rest, offset = _split_offset(total)
        if offset is None or exponent.value > 0 or not is_whole(exponent):
            return
        sign, factors = split_term(_settle(rest / offset))
        if len(factors) == 1 and is_call(factors[0], "exp") and abs(sign.value) == 1:
            half = call("tanh", _scaled(factors[0].args[0], Const(0.5))) ** sign
            yield _scaled(1 - half, Const(0.5) / offset) ** -exponent

    def _rescale(self, total: Call, exponent: Const) -> Iterator[Expr]:
        """`(k*a + b)**p` to `k**p*(a + b/k)**p`, for each part `k` of each term."""
        parts: list[Expr] = [Const(-1)]
        for term in total.args:
            coefficient, factors = split_term(term)
            size = Const(abs(coefficient.value), coefficient.free)
            parts += [size, *factors, mul(size, *factors)]
        for part in dict.fromkeys(parts):
            if part != ONE and (is_whole(exponent) or self._is_positive(part)):
                yield self._distribute(part, exponent) * _divided(total, part) ** exponent

    def _scaled_switch(self, switch: Call, by: Expr) -> Iterator[Expr]:
        """`k*min(a, b)` as `min(k*a, k*b)`, if the sign of `k` is known or does not matter."""
        name, (*test, first, second) = switch.operator, switch.args
        if not test and self._is_positive(-by):
            name = "min" if name == "max" else "max"
        elif not (test or self._is_positive(by)):
            return
        yield call(name, *test, _scaled(first, by), _scaled(second, by))

    def _enter_switch(self, node: Call) -> Iterator[Expr]:
        """Move a term or a factor, or all the others, into both branches of a switch beside it."""
        for i, switch in enumerate(node.args):
            others = node.args[:i] + node.args[i + 1 :]
            if not is_call(switch, "min", "max", "where"):
                continue
            for moved in dict.fromkeys((*others, call(node.operator, *others))):
                if node.operator == "add":
                    yield add(*others, _scaled(moved, Const(-1)), _shifted_switch(switch, moved))
                else:
                    yield from (
                        mul(*others, moved**-1, s) for s in self._scaled_switch(switch, moved)
                    )

    def _leave_switch(self, switch: Call) -> Iterator[Expr]:
        """Take a term, a factor or a sign out of both branches."""
        parts: list[Expr] = [Const(-1)]
        for term in (term for branch in switch.args[-2:] for term in terms(branch) if term != ZERO):
            yield term + _shifted_switch(switch, -term)
            parts += [split_term(term)[0], *split_term(term)[1]]
        for part in dict.fromkeys(part for part in parts if part != ONE):
            yield from (part * inner for inner in self._scaled_switch(switch, part**-1))

    def _shift_phase(self, wave: Call) -> Iterator[Expr]:
        """Reduce a phase to the nearest quarter turn."""
        angle, phase = _split_offset(wave.args[0])
        if wave.operator == "cos":
            yield call("cos", _scaled(wave.args[0], Const(-1)))
        if phase is None or not math.isfinite(phase.value):
            return
        turns = round(phase.value / (math.pi / 2))
        left = phase.value - turns * math.pi / 2
        if abs(left) > _SAME:
            angle += Const(left, phase.free)
        quarter = (turns + (wave.operator == "cos")) % 4
        yield call("cos" if quarter % 2 else "sin", angle) * (-1 if quarter > 1 else 1)

    def _lift_constant(self, node: Call) -> Iterator[Expr]:
        """Take a constant out of `exp(u + c)`, `log(c*u)` or `abs(c*u)`."""
        (argument,) = node.args
        if node.operator == "exp":
            rest, offset = _split_offset(argument)
            if offset is not None:
                yield call("exp", offset) * call("exp", rest)
            for term in terms(argument):
                coefficient, factors = split_term(term)
                if len(factors) == 1 and is_call(factors[0], "log"):
                    yield factors[0].args[0] ** coefficient * call(
                        "exp", argument + _scaled(term, Const(-1))
                    )
            return
        if node.operator == "abs" and self._is_positive(argument):
            yield argument
        if node.operator == "abs":
            yield call("abs", _scaled(argument, Const(-1)))
        elif is_call(argument, "mul"):
            yield -call("log", argument**-1)
        base, exponent = split_power(argument)
        if node.operator == "log" and base is not argument and self._is_positive(base):
            yield exponent * call("log", base)
        for term in terms(argument):
            coefficient = split_term(term)[0]
            size = Const(abs(coefficient.value), coefficient.free)
            inner = call(node.operator, _divided(argument, size))
            yield inner + call("log", size) if node.operator == "log" else size * inner


def _shifted_switch(switch: Call, by: Expr) -> Expr:
    *test, first, second = switch.args
    return call(switch.operator, *test, first + by, second + by)


def _divided(total: Expr, by: Expr) -> Expr:
    return _scaled(total, by**-1)
