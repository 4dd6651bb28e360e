"""Compile with numba, but only at the first call, since it is slower to load than all the rest.

Each decorator returns its function's own type, so mypy checks calls into compiled code.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

import numpy as np

Arguments = TypeVarTuple("Arguments")
Answer = TypeVar("Answer")
Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code allocates nothing, so it can do without numba's counting of references.
BASE: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
PART = BASE | {"fastmath": {"nnan", "nsz"}}

_waiting: list[Callable[[Any], object]] = []  # each registers one part with numba.extending
_lock = threading.Lock()


def _part(inline: bool) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        _waiting.append(lambda numba: numba.register_jitable(forceinline=inline, **PART)(function))
        return function

    return register


# Decorators for the parts of a compiled loop. Arithmetic on single floats assumes no NaNs.
inner = _part(inline=True)
occasional = _part(inline=False)


def by_kind(function: Function) -> Function:
    """An ``inner`` part that is the method of the same name of its first argument, a named tuple.

    Teaching numba the method itself would hide any field of that name in other people's tuples.
    """

    def method(first: Any, *_: Any) -> Any:
        return getattr(first.instance_class, function.__name__)

    options = {"strict": False, "jit_options": PART | {"forceinline": True}}
    _waiting.append(lambda numba: numba.overload(function, **options)(method))
    return function


def _machine_code(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """numba's dispatcher for ``function``, compiled for the types of these arguments alone."""
    from numba import extending, njit, typeof

    import_module("birnn_ref._instructions").install()
    # Once a block this large is freed, glibc keeps smaller ones for reuse. Otherwise each call
    # would get fresh pages for its messages, and touching those costs more than the arithmetic.
    np.empty(30 * 2**20, np.uint8)
    while _waiting:
        _waiting.pop()(extending)
    code: Any = njit(nogil=True, fastmath={"contract"}, **BASE)(function)
    # With nowhere to keep a cache, numba raises RuntimeError, and we compile in each process.
    with suppress(RuntimeError):
        code.enable_caching()
        # numba watches only the function's own file, and not those of its parts.
        folder = Path(function.__code__.co_filename).parent
        sources = [*folder.glob("*.py"), *Path(__file__).parent.glob("_*.py")]
        edited = max(source.stat().st_mtime for source in sources)
        for index in Path(code.stats.cache_path).glob(f"*.{function.__name__}-*.nbi"):
            with suppress(OSError):
                if index.stat().st_mtime < edited:
                    index.unlink()
    code.compile(tuple(map(typeof, arguments)))
    code.disable_compile()
    return code


def _entrance(code: Any) -> Any:
    """Go straight in, since finding the types of the arguments takes longer than a small job."""
    return code.get_overload(code.signatures[0])


def compiled(function: Callable[[*Arguments], Answer]) -> Callable[[*Arguments], Answer]:
    """A loop that Python calls. It releases the interpreter's lock, so threads can share it.

    Every call must pass the same types, and arrays in C order: see ``as_plain``. Only the tests
    check that, by putting numba's dispatcher in the place of ``_entrance``.
    """
    code: Any = None
    enter: Callable[..., Answer] | None = None

    @wraps(function)
    def call(*arguments: *Arguments) -> Answer:
        nonlocal code, enter
        if enter is None:
            with _lock:
                code = code or _machine_code(function, arguments)
                enter = _entrance(code)
        return enter(*arguments)

    return call
