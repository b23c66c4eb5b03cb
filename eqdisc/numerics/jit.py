"""How kernels are compiled. Plugins that call the kernels from their own use the same marks.

Compiled code allocates nothing: callers pass its scratch arrays in. That lets numba leave out
reference counting, which would cost more than the arithmetic on short rows.
"""

import hashlib
import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import compiler, event

from eqdisc.numerics.arrays import Array as Array

_IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)
Function = TypeVar("Function", bound=Callable[..., Any])


def _options(*fastmath: str) -> dict[str, Any]:
    # NaN and infinity carry meaning here, so the flags that assume them away stay off.
    return {"_nrt": False, "error_model": "numpy", "fastmath": {"contract", *fastmath}}


class _LinkOnly(compiler.Compiler):
    """Leaves a helper as unoptimised IR, for the kernel that links it to optimise and compile.

    numba otherwise does both again at every level of calls. This swaps private methods of the
    helper's own library, which is why the host bounds numba's version from above.
    """

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        codegen = self.state.targetctx.codegen()
        library = self.state.library = codegen.create_library(function.__qualname__)
        library._optimize_final_module = lambda: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        self.state.targetctx = self.state.targetctx.subtarget()
        self.state.targetctx.get_executable = lambda *_: library.__sizeof__  # a unique key
        return super().compile_extra(function)


def _callee[Function: Callable[..., Any]](
    function: Function, *fastmath: str, **options: Any
) -> Function:
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_options(*fastmath)}
    compiled = numba.njit(pipeline_class=_LinkOnly, **options)(function)
    # By default numba compiles a function again for each literal argument that it is called with.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: resolve([*map(numba.types.unliteral, args)], kws)
    return cast(Function, compiled)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that only compiled code may call."""
    return _callee(function)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a helper on scalars that must be inlined, so that loops over it use vectors."""
    return _callee(function, forceinline=True)


def reduction[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a helper whose sums may be reordered, so that they use vectors."""
    return _callee(function, "reassoc", "nsz")


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that Python calls. It releases the GIL and is cached on disk."""
    return cast(Function, _cached(numba.njit, function, nogil=True, no_cfunc_wrapper=True))


class Routine(numba.types.WrapperAddressProtocol):
    """A large function that kernels take as an argument and call by address.

    numba would otherwise optimise it again inside each of its callers, at seconds apiece.
    """

    def __init__(self, function: Callable[..., float], *example_args: object) -> None:
        self._signature = numba.float64(*map(numba.typeof, example_args))
        self._numba_type_ = numba.types.FunctionType(self._signature)
        self._compiled = _cached(numba.cfunc, function, self._signature)

    def __wrapper_address__(self) -> int:
        return self._compiled.address

    def signature(self) -> Any:
        return self._signature


def _cached(decorator: Any, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    # numba's cache watches only the function's own file, so the name carries the others' state.
    function.__qualname__ = f"{function.__name__}_{fingerprint(function.__module__)}"
    try:
        return decorator(*args, cache=True, **options, **_options())(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return decorator(*args, **options, **_options())(function)


def fingerprint(module: str) -> str:
    """A digest of a module and all that it imports, from its own package and from this one."""
    package = module.partition(".")[0]
    homes = (__package__, package) if package != "eqdisc" else (__package__,)
    sources, pending = dict[str, str](), [module]
    while pending:
        name = pending.pop()
        is_ours = any(f"{name}.".startswith(f"{home}.") for home in homes)
        if name not in sources and is_ours and name in sys.modules:
            sources[name], imported = _source_and_imports(name)
            pending += imported
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:10]


@cache
def _source_and_imports(module: str) -> tuple[str, list[str]]:
    """Each name that is imported may be a module, so it is listed too."""
    path = Path(getattr(sys.modules[module], "__file__", None) or "")
    source = path.read_text("utf-8") if path.is_file() else ""  # a notebook has no file
    imported = []
    for home, names in _IMPORT.findall(source):
        home = home and resolve_name(home, sys.modules[module].__package__)
        imported += [home, *(f"{home}.{name}".strip(".") for name in re.findall(r"[\w.]+", names))]
    return source, imported


class _Stopwatch(event.Listener):
    def __init__(self, report: Callable[[float], None], warn: Callable[[], None] | None) -> None:
        self.report, self.warn, self.depth, self.since = report, warn, 0, 0.0

    def on_start(self, event: object) -> None:
        if not self.depth:
            self.since = time.monotonic()
            if self.warn:
                self.warn()
        self.depth += 1

    def on_end(self, event: object) -> None:
        if self.depth == 1:
            self.report(time.monotonic() - self.since)
        self.depth = max(self.depth - 1, 0)


class _Announcer(event.Listener):
    announced = False

    def on_start(self, event: object) -> None:
        if not self.announced:
            logging.getLogger("eqdisc").warning("Compiling eqdisc's kernels; this happens once.")
        self.announced = True

    def on_end(self, event: object) -> None:
        pass


@contextmanager
def watch_compilation(
    report_seconds: Callable[[float], None], on_start: Callable[[], None] | None = None
) -> Iterator[None]:
    """Say when kernels compile, and report the time spent compiling or loading them."""
    with (
        event.install_listener("numba:compile", _Announcer()),
        event.install_listener("numba:compiler_lock", _Stopwatch(report_seconds, on_start)),
    ):
        yield
