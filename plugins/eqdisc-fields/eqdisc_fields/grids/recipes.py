"""Recipes: how a term is computed from the variables. A model file holds them as JSON lists.

A recipe is a variable's name, a whole number, or a tuple:

    ("add", parts...), ("mul", parts...)
    ("grad", part, letters...)    a derivative; on the sphere, a covariant one
    ("lap", part)                 the Laplacian
    ("adv", part)                 the velocity times the gradient
    ("divflux", part)             the divergence of the velocity times the part
    ("div", letter, part)         one axis's share of a divergence
    ("d", letter, order, part)    a derivative with no regard to turning directions

A plan also takes these, which are never saved:

    ("metric", kind, letters)     a factor of `Mesh.metric`
    ("levels", values...)         a number for each group
    ("weighted", (weight, part)...)
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eqdisc.expr import Const, Expr, add, mul

type Recipe = Any

OPERATORS = ("lap", "adv", "divflux")
GROUP = "the group"
"""The variable that holds each level's position among the groups."""
MAX_ORDER = 6
MAX_DEPTH = 40  # of a recipe in a file


def parts(recipe: Recipe) -> tuple[Recipe, ...]:
    match recipe:
        case ("add" | "mul", *inner):
            return tuple(inner)
        case ("d" | "div", *_, inner) | (_, inner, *_):
            return (inner,)
    return ()


def with_part(recipe: Recipe, place: int, part: Recipe) -> Recipe:
    """The recipe with one of its `parts` replaced."""
    inner = [*parts(recipe)[:place], part, *parts(recipe)[place + 1 :]]
    match recipe:
        case ("mul", *_):
            return product(*inner)
        case ("add", *_):
            return ("add", *inner)
        case ("grad", _, *letters):
            return gradient(part, *letters)
    return (*recipe[:-1], part)


def walk(recipe: Recipe) -> Iterator[Recipe]:
    yield recipe
    for part in parts(recipe):
        yield from walk(part)


def is_a(recipe: Recipe, *kinds: str) -> bool:
    return isinstance(recipe, tuple) and recipe[0] in kinds


def is_in_time(*recipes: Recipe) -> bool:
    return any(is_a(node, "d") and node[1] == "t" for recipe in recipes for node in walk(recipe))


def size(recipe: Recipe) -> int:
    """The count of its variables and operators."""
    own = len(recipe) - 2 if is_a(recipe, "grad") else not is_a(recipe, "mul")
    return own + sum(map(size, parts(recipe)))


def degree(recipe: Recipe) -> int:
    """The count of its factors, in which advection brings the velocity."""
    return sum(isinstance(node, str) or is_a(node, "adv", "divflux") for node in walk(recipe))


def product(*factors: Recipe) -> Recipe:
    flat = [f for factor in factors for f in (parts(factor) if is_a(factor, "mul") else [factor])]
    kept = sorted((factor for factor in flat if factor != 1), key=repr)
    return ("mul", *kept) if len(kept) > 1 else kept[0] if kept else 1


def gradient(recipe: Recipe, *letters: str) -> Recipe:
    if is_a(recipe, "grad"):
        recipe, letters = recipe[1], (*recipe[2:], *letters)
    return ("grad", recipe, *sorted(letters)) if letters else recipe


def name_of(recipe: Recipe) -> str:
    """Such as `u_xy`, `lap_adv_q` or `lap3(u_x*q_y)`. A suffix acts on all that is before it."""
    match recipe:
        case ("add" | "mul" as how, *inner):
            return ("+" if how == "add" else "*").join(map(name_of, inner))
        case ("grad", inner, *letters):
            return _suffixed(inner, "".join(letters))
        case ("d", letter, order, inner):
            return _suffixed(inner, letter * order)
        case ("div", letter, inner):
            return f"div_{letter}({name_of(inner)})"
        case (operator, inner):
            core, count = inner, 1
            while is_a(core, operator):
                core, count = core[1], count + 1
            prefix, inner = (f"{operator}{count}", core) if count > 2 else (operator, inner)
            is_plain = isinstance(inner, str) or is_a(inner, *OPERATORS)
            return f"{prefix}_{name_of(inner)}" if is_plain else f"{prefix}({name_of(inner)})"
    return str(recipe)


def _suffixed(recipe: Recipe, suffix: str) -> str:
    name = name_of(recipe)
    return f"({name})_{suffix}" if is_a(recipe, "add", "mul") else f"{name}_{suffix}"


def features_of(recipe: Recipe) -> Iterator[Recipe]:
    """The parts that an equation takes as inputs: all but the outermost sums and products."""
    if is_a(recipe, "add", "mul"):
        for part in parts(recipe):
            yield from features_of(part)
    elif not isinstance(recipe, int):
        yield recipe


def to_expr(recipe: Recipe, inputs: Mapping[Recipe, Expr]) -> Expr:
    if is_a(recipe, "add", "mul"):
        return (add if recipe[0] == "add" else mul)(*(to_expr(p, inputs) for p in parts(recipe)))
    return Const(recipe) if isinstance(recipe, int) else inputs[recipe]


def from_json(value: Any, letters: Sequence[str], depth: int = 0) -> Recipe:
    """A recipe from a file. Raises ValueError unless it is well formed."""

    def read(part: Any) -> Recipe:
        return from_json(part, letters, depth + 1)

    match value if depth < MAX_DEPTH else None:
        case str() | int():
            return value
        case ["d", str(letter), int(order), inner] if letter in letters and 0 < order <= MAX_ORDER:
            return ("d", letter, order, read(inner))
        case ["div", str(letter), inner] if letter in letters:
            return ("div", letter, read(inner))
        case ["grad", inner, *own] if 0 < len(own) <= MAX_ORDER and all(a in letters for a in own):
            return ("grad", read(inner), *own)
        case [str(operator), inner] if operator in OPERATORS:
            return (operator, read(inner))
        case ["mul" | "add" as how, *inner] if inner:
            return (how, *map(read, inner))
    raise ValueError("a feature's recipe cannot be read")
