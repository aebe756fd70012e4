"""Run a loop over small matrices in several threads. On such matrices, the threads of BLAS itself do not help."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _blas(modules: int) -> ThreadpoolController:
    """Find the BLAS libraries. `modules` is only the cache's key: after an import, scipy may have loaded another."""
    return ThreadpoolController().select(user_api="blas")


def in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """As `map`, with as many threads as BLAS has been given. The results do not depend on their number."""
    blas = _blas(len(sys.modules))
    count = max((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(count) as pool:
        if count > 1:
            return list(pool.map(function, items))
        return list(map(function, items))
