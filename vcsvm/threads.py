"""Loops over small matrices, on which BLAS threads are idle or in each other's way, shared among threads of our own."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


@lru_cache(maxsize=1)
def _blas(modules: int) -> ThreadpoolController:
    """Looked for again after an import, as scipy brings a BLAS of its own."""
    return ThreadpoolController().select(user_api="blas")


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """As `map`, with as many threads as BLAS has been given. The results do not depend on their number."""
    blas = _blas(len(sys.modules))
    count = max((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(count) as pool:
        return list((pool.map if count > 1 else map)(function, items))
