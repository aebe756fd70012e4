"""Call loops that numba has compiled, without loading numba.

numba takes half a second to load even a cached function, and every step and job is a process of its own. So the
machine code is kept in the user's cache, and llvmlite alone links it in, in a fifteenth of that time.
"""

import ctypes
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vcsvm.arrays import Array
from vcsvm.cache import cached

_ROOT = Path(__file__).parents[2]
_ROW_BYTES = 128  # WIDE of lanes.py, on any processor, divides it.
_LINKING = Lock()
Kinds = tuple[tuple[Any, int], ...]  # The dtype and the number of dimensions of each argument, or a Constant and -1.


class Constant(int):
    """An argument that is compiled in."""


def padded(rows: int, columns: int, dtype: DTypeLike) -> Array:
    """An empty matrix of at least this shape, whose rows start on cache lines and take whole lanes."""
    width = -(-columns * np.dtype(dtype).itemsize // _ROW_BYTES) * _ROW_BYTES
    return aligned(rows, width // np.dtype(dtype).itemsize, dtype)


def aligned(rows: int, columns: int, dtype: DTypeLike) -> Array:
    """An empty matrix that starts on a cache line."""
    room = np.empty(rows * columns * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray((rows, columns), dtype, room, -room.ctypes.data % 64)


@cache
def _linker() -> tuple[Any, str]:
    """With it, all that machine code depends on but the loop itself."""
    from llvmlite import __version__, binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.get_process_triple(), binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    sources = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    return binding.create_lljit_compiler(), repr((__version__, machine, sources))


def _compile(module: str, name: str, kinds: Kinds) -> bytes:
    """In another process, so that this one gets neither numba's memory nor the user's settings for it."""
    environment = {variable: value for variable, value in os.environ.items() if not variable.startswith("NUMBA_")}
    command = [sys.executable, "-m", f"{__name__}.compiler", module, name, *(f"{k}:{n}" for k, n in kinds)]
    if (done := subprocess.run(command, cwd=_ROOT, env=environment, capture_output=True)).returncode:
        raise RuntimeError(f"numba could not compile {module}.{name}:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


@cache
def _linked(module: str, name: str, kinds: Kinds) -> tuple[Callable[..., float], Any]:
    """The function, and the library that must outlive it."""
    from llvmlite.binding import JITLibraryBuilder

    code = cached(name, (_linker()[1], Loops(module).source, kinds), partial(_compile, module, name, kinds))
    builder = JITLibraryBuilder().add_object_img(code).add_current_process()
    library = builder.export_symbol("entry").link(_linker()[0], repr((module, name, kinds)))
    words = [
        [ctypes.c_void_p, *[ctypes.c_int64] * n] if n else [np.ctypeslib.as_ctypes_type(k)] for k, n in kinds if n >= 0
    ]
    return ctypes.CFUNCTYPE(ctypes.c_double, *(word for own in words for word in own))(library["entry"]), library


def _call(module: str, name: str, *arguments: Array | float) -> float:
    kinds, words = list[tuple[Any, int]](), list[Any]()
    for value in arguments:
        if isinstance(value, np.ndarray) and value.ndim:
            if not value.flags.c_contiguous:
                raise ValueError(f"{name} takes only contiguous arrays")
            kinds.append((value.dtype, value.ndim))
            words += value.ctypes.data, *value.shape
        elif isinstance(value, Constant):
            kinds.append((int(value), -1))
        else:
            kinds.append(("int64" if isinstance(value, (int, np.integer)) else "float64", 0))
            words.append(value)
    with _LINKING:
        function = _linked(module, name, tuple(kinds))[0]
    return function(*words)


class Loops:
    """Stands in for a module of `@loop` functions. Each is compiled once for each machine and type of arguments.

    A loop takes numbers and contiguous arrays, and returns a number or nothing. It cannot allocate or raise, and checks
    no index. Other threads run meanwhile.
    """

    def __init__(self, module: str) -> None:
        self._module = module

    @property
    def source(self) -> bytes:
        return _ROOT.joinpath(*self._module.split(".")).with_suffix(".py").read_bytes()

    def __getattr__(self, name: str) -> Callable[..., float]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(_call, self._module, name)
