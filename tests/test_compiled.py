"""The compiled loops against numpy, at sizes on both sides of a lane, and the cache that holds them."""

import os
import subprocess
import sys

import numpy as np
import pytest

from vcsvm.backend.parts import add_low_rank, submatrix, times_sparse
from vcsvm.compiled import algebra

SIZES = [1, 3, 4, 15, 16, 17, 33, 70]


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float64, 1e-12)])
@pytest.mark.parametrize("size", SIZES)
def test_solutions_and_inverses_equal_lapacks(size, dtype, error):
    rng = np.random.default_rng(size)
    roots, right = rng.normal(size=(3, size, 2 * size + 2)), rng.normal(size=(3, size, size % 7 * 6 + 1))
    matrices = roots @ roots.mT / size
    assert algebra.solutions(matrices.astype(dtype), right) == pytest.approx(
        np.linalg.solve(matrices, right), abs=error
    )
    inverses, log_determinant = algebra.inverses(matrices.astype(dtype))
    assert inverses == pytest.approx(np.linalg.inv(matrices), abs=error)
    assert log_determinant == pytest.approx(np.linalg.slogdet(matrices)[1].sum(), abs=error)


@pytest.mark.parametrize("corner", [-1.0, 0.0, np.nan])
def test_a_matrix_that_is_not_definite_is_refused(corner):
    with pytest.raises(np.linalg.LinAlgError):
        algebra.inverses(np.diag([1.0, 2.0, corner])[None])


@pytest.mark.parametrize("rank", [0, 5, 300])
@pytest.mark.parametrize("size", [0, *SIZES])
def test_parts_of_a_kernel_equal_those_of_the_whole(size, rank):
    rng = np.random.default_rng(size)
    z, weights, plain = rng.normal(size=(90, rank)), rng.normal(size=rank), np.cov(rng.normal(size=(90, 9)))
    rows, others = rng.integers(90, size=size), rng.integers(90, size=21)
    for left, right in ((rows, rows), (rows, others), (others, rows)):
        add_low_rank(block := submatrix(plain, left, right), z, weights, left, right)
        assert block == pytest.approx((plain + z * weights @ z.T)[np.ix_(left, right)], abs=1e-11)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [0, 1, 64, 131])
def test_a_sparse_product_equals_the_dense_one(width, dtype):
    rng = np.random.default_rng(width)
    coefficients = (rng.normal(size=(7, 2100)) * (rng.random((7, 2100)) < 0.01)).astype(dtype)
    coefficients[3], matrix = 0, rng.normal(size=(width, 2100)).astype(dtype).T
    assert times_sparse(coefficients, matrix) == pytest.approx(coefficients @ matrix, abs=1e-5)


def test_a_loop_refuses_an_array_with_gaps():
    with pytest.raises(ValueError, match="contiguous"):
        algebra.loops.mirror(np.zeros((4, 8))[:, ::2])


def test_a_loop_is_compiled_once_and_survives_a_damaged_or_missing_cache(tmp_path):
    def run(cache, before=""):
        program = f"""import subprocess, sys, numpy
{before}
from vcsvm.compiled.algebra import loops
print(loops.dot(numpy.arange(4.0), numpy.arange(4.0)), "numba" in sys.modules)"""
        environment = os.environ | {"XDG_CACHE_HOME": str(cache), "NUMBA_DISABLE_JIT": "1"}
        return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)

    assert run(tmp_path) == run(tmp_path, "subprocess.run = None") == "14.0 False\n"
    (file,) = (tmp_path / "vcsvm").iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert run(tmp_path) == run(tmp_path, "subprocess.run = None") == run(file) == "14.0 False\n"


def test_a_forked_process_links_more_loops():
    program = """import os, numpy
from vcsvm.compiled.algebra import inverses, loops
loops.dot(numpy.ones(2), numpy.ones(2))
if os.fork() == 0:
    print(inverses(4 * numpy.eye(1)[None])[0].item())
else:
    os.wait()"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120) == "0.25\n"
