"""How kernels are compiled. Plugins that call the kernels from their own use the same marks.

Compiled code allocates nothing: callers pass its scratch arrays in. That lets numba leave out
reference counting, which would cost more than the arithmetic on short rows.
"""

import hashlib
import inspect
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import compiler, event
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def _options(*fastmath: str) -> dict[str, Any]:
    # NaN and infinity carry meaning here, so the flags that assume them away stay off.
    return {"_nrt": False, "error_model": "numpy", "fastmath": {"contract", *fastmath}}


class _LinkOnly(compiler.Compiler):
    """Leaves a helper as unoptimised IR, for the kernel that links it to optimise and compile.

    numba otherwise does both again at every level of calls. This swaps private methods of the
    helper's own library: were they renamed, compiling would only be slower.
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
    # numba's cache watches only the function's own file, so the name carries the helpers' state.
    folders = (Path(__file__).parent, Path(inspect.getfile(function)).parent)
    function.__qualname__ = "_".join([function.__name__, *map(_fingerprint, folders)])
    try:
        return decorator(*args, cache=True, **options, **_options())(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return decorator(*args, **options, **_options())(function)


@cache
def _fingerprint(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    compiled = b"".join(text for text in sources if b"@helper" in text or b"@inlined" in text)
    return hashlib.sha256(compiled).hexdigest()[:6]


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
