"""The model file: versioned JSON. `docs/model-file.md` describes it."""

import json
import math
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import attrs

from eqdisc.errors import ModelFileError
from eqdisc.expr import (
    MAX_DEPTH,
    OPERATORS,
    Call,
    Const,
    Expr,
    Var,
    define,
    free_constants,
    is_finite,
    operator_of,
    simplify,
    unname_constants,
)
from eqdisc.expr.parsing import make_stack_room
from eqdisc.records.findings import Estimate, Findings, Verdict
from eqdisc.records.schema import Schema, Variable
from eqdisc.records.uncertainty import Support, Uncertainty

FORMAT, VERSION = "eqdisc-model", 2
MAX_BYTES = 50_000_000


def dumps(results: Sequence[Findings[Any]]) -> str:
    document = {"format": FORMAT, "version": VERSION, "targets": list(map(_write_result, results))}
    return json.dumps(document, allow_nan=False) + "\n"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft beside `path`, which takes its place only if the block succeeds."""
    final = Path(path).resolve()
    if final.exists() and not final.is_file():  # a device or a pipe must not be swapped out
        yield Path(path)
        return
    draft = final.with_name(f".{uuid.uuid4().hex[:12]}.draft{final.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def read(path: str | os.PathLike[str]) -> list[Findings[Estimate]]:
    """What was found for each target."""
    with Path(path).open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ModelFileError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
    return loads(content, os.fspath(path))


def loads(content: str | bytes, source: str) -> list[Findings[Estimate]]:
    try:
        document = json.loads(content)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ModelFileError(f"{source} is not an eqdisc model file")
        if _typed(document["version"], int) > VERSION:
            raise ModelFileError(
                f"{source} has format version {document['version']}, newer than this eqdisc's "
                f"{VERSION}: upgrade eqdisc"
            )
        _require(document["version"] >= 1 and document["targets"], "it has no version or no target")
        json.dumps(document, allow_nan=False)  # what could not be saved again is not JSON
        return [_read_result(target) for target in _typed(document["targets"], list)]
    except ModelFileError:
        raise
    except KeyError as error:
        raise ModelFileError(f"{source} is damaged: {error} is missing") from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{source} is damaged: {error}") from error


def _finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _write_variable(variable: Variable) -> dict[str, Any]:
    limits = {"low": _finite_or_none(variable.low), "high": _finite_or_none(variable.high)}
    return attrs.asdict(variable) | limits


def _write_result(result: Findings[Any]) -> dict[str, Any]:
    schema = result.best.schema
    return {
        "target": _write_variable(schema.target),
        "inputs": list(map(_write_variable, schema.inputs)),
        "best": result.front.index(result.best),
        "front": list(map(_write_equation, result.front)),
        "notes": list(result.notes),
        "origin": dict(result.origin),
        "plugins": dict(result.plugins),
        "outliers": list(result.outliers),
        "alternatives": list(map(_write_equation, result.alternatives)),
    }


def _write_equation(equation: Estimate) -> dict[str, Any]:
    return {
        "text": str(equation),
        "complexity": equation.complexity,
        "loss": _finite_or_none(equation.loss),
        "score": equation.score,
        "details": dict(equation.details),
        "reduced_chi_squared": equation.reduced_chi_squared,
        "holdout_loss": equation.holdout_loss and min(equation.holdout_loss, sys.float_info.max),
        "uncertainty": equation.uncertainty
        and attrs.asdict(equation.uncertainty)
        | {"floor": _finite_or_none(equation.uncertainty.floor)},
        "verdict": equation.verdict,
        "noise": equation.noise,
        "expr": _write_expr(equation.expr),
    }


def _write_expr(expr: Expr) -> Any:
    if isinstance(expr, Call):
        return [expr.operator, *map(_write_expr, expr.args)]
    if isinstance(expr, Var):
        return {"input": expr.index}
    assert isinstance(expr, Const)
    return {"value": expr.value, "free": expr.free} | ({"name": expr.name} if expr.name else {})


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _typed(value: Any, kind: type) -> Any:
    _require(type(value) is kind, f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def _number(value: Any, missing: float | None = None) -> float:
    if value is None and missing is not None:
        return missing
    _require(type(value) in (int, float) and math.isfinite(value), "expected a finite number")
    return float(value)


def _read_variable(entry: Any) -> Variable:
    low, high = _number(entry["low"], -math.inf), _number(entry["high"], math.inf)
    labels = tuple(_typed(label, str) for label in _typed(entry["labels"], list))
    return Variable(_typed(entry["name"], str), low, high, _typed(entry["unit"], str), labels)


def _read_result(entry: Any) -> Findings[Estimate]:
    inputs = tuple(map(_read_variable, _typed(entry["inputs"], list)))
    schema = Schema(inputs, _read_variable(entry["target"]))
    _require(len(set(schema.names)) == len(inputs), "two inputs have one name")
    front, alternatives = (
        tuple(_read_equation(equation, schema) for equation in _typed(entries, list))
        for entries in (entry["front"], entry.get("alternatives", []))
    )
    _require(0 <= _typed(entry["best"], int) < len(front), "the pick is not on the front")
    notes = tuple(_typed(note, str) for note in _typed(entry["notes"], list))
    outliers = tuple(_typed(row, int) for row in entry.get("outliers", ()))
    origin, plugins = _typed(entry["origin"], dict), _typed(entry["plugins"], dict)
    return Findings(front, front[entry["best"]], notes, origin, plugins, outliers, alternatives)


def _read_equation(entry: Any, schema: Schema) -> Estimate:
    expr = _read_expr(entry["expr"], len(schema.inputs), depth=0)
    _require(is_finite(simplify(unname_constants(expr))), "a formula overflows or is undefined")

    def optional(key: str, read: Callable[..., Any], *args: Any) -> Any:
        return None if entry.get(key) is None else read(entry[key], *args)

    return Estimate(
        expr,
        schema,
        _number(entry["loss"], math.nan),
        _number(entry["score"]),
        _typed(entry["details"], dict),
        optional("uncertainty", _read_uncertainty, len(free_constants(expr))),
        optional("reduced_chi_squared", _number),
        optional("holdout_loss", _number),
        optional("verdict", Verdict),
        optional("noise", _typed, str),
    )


def _read_uncertainty(entry: Any, slots: int) -> Uncertainty:
    covariance = tuple(tuple(map(_number, row)) for row in entry["covariance"])
    _require({len(covariance), *map(len, covariance)} == {slots}, "a covariance has the wrong size")
    support = entry.get("support", "real")
    _require(support in get_args(Support.__value__), "a target's support is unknown")
    return Uncertainty(
        covariance,
        _number(entry["sigma"]),
        _typed(entry["degrees_of_freedom"], int),
        _number(entry["floor"], math.inf),
        _typed(entry["heavy_tailed"], bool),
        _typed(entry["known"], bool),
        _number(entry.get("power"), 2.0),
        support,
    )


def _read_expr(node: Any, inputs: int, depth: int) -> Expr:
    _require(depth <= 2 * MAX_DEPTH, "a formula is nested too deep")
    make_stack_room(depth)
    if isinstance(node, list):
        name, *args = node
        name = name if _typed(name, str) in OPERATORS else define(name)
        arity = operator_of(name).arity
        _require(
            len(args) == arity if arity else len(args) > 1, f"{node[0]} has {len(args)} arguments"
        )
        return Call(name, tuple(_read_expr(arg, inputs, depth + 1) for arg in args))
    if "input" in _typed(node, dict):
        _require(0 <= _typed(node["input"], int) < inputs, "a formula uses an unknown input")
        return Var(node["input"])
    name = _typed(node.get("name", ""), str)
    _require(not name or name.isidentifier(), "a constant's name is not a plain word")
    return Const(_number(node["value"]), _typed(node["free"], bool), name)
