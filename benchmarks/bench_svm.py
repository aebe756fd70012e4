#!/usr/bin/env python3
"""The SVM solver beside libsvm and beside the whole QP in cvxopt, on real supervectors. One thread each."""

import argparse
import time
from pathlib import Path

import _environment  # noqa: F401
import numpy as np
import sklearn
from cvxopt import matrix, solvers, spmatrix
from measuring import compare
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from vcsvm.arrays import Array
from vcsvm.backend.points import Point
from vcsvm.conf.schema import Subspace, Svm, Sweep
from vcsvm.errors import run_program
from vcsvm.jobs.tasks import import_file
from vcsvm.recipes import root
from vcsvm.svm.limits import TOLERANCE
from vcsvm.svm.training import train_svms

C = Svm.c[0]
POINTS = [Point("vcsvm-weighted", 256, xi) for xi in Sweep.xi]


class Bench:
    def __init__(self, exp: Path) -> None:
        options = vars(Svm()) | vars(Subspace())
        job = import_file(root() / "steps/_point_jobs.py").Job(
            exp / "gsv/subspaces", exp / "gsv/scores/dev/.products", options
        )
        self.kernel, self.models = lambda point: job.together.kernel(point, options), job.enrolments
        self.together, self.impostors = job.together, job.together.back_end.rows("impostors").stop
        self.labels = np.append(-np.ones(self.impostors), 1)
        self.biases: dict[str, list[float]] = {}

    def _explicit(self, point: Point) -> tuple[Array, Array]:
        """The kernel of the impostors and one model, and each model's row for it."""
        rows = np.concatenate([np.arange(self.impostors), *self.models])
        whole = self.kernel(point).block(rows)
        own = np.column_stack([whole[self.impostors :, : self.impostors], whole.diagonal()[self.impostors :]])
        return whole[: self.impostors + 1, : self.impostors + 1].copy(), own

    def our_sweep(self) -> float:
        """Forming each point's kernel is counted, and so is all that the points share but the inner products."""
        vars(self.together).pop("_plain", None)
        started, svms = time.perf_counter(), None
        for point in POINTS:
            svms = train_svms(self.kernel(point), self.models, C, starts=svms)
        self.biases["ours"] = [svm.model.bias for svm in svms or ()]
        return (time.perf_counter() - started) / len(POINTS) / len(self.models)

    def libsvm_sweep(self, shrinking: bool) -> float:
        """Forming the kernel is not counted. libsvm's tolerance is the width of the interval that ours is half of."""
        seconds, svc = 0.0, SVC(C=C, kernel="precomputed", tol=2 * TOLERANCE, shrinking=shrinking)
        for kernel, own in map(self._explicit, POINTS):
            started, self.biases["libsvm"] = time.perf_counter(), []
            for row in own:
                kernel[-1] = kernel[:, -1] = row
                self.biases["libsvm"].append(svc.fit(kernel, self.labels).intercept_[0])
            seconds += time.perf_counter() - started
        return seconds / len(POINTS) / len(self.models)

    def our_single(self) -> float:
        """The mean over models, each alone and from a cold start. The kernel is ready, as it is for cvxopt."""
        kernel = self.kernel(POINTS[2])
        train_svms(kernel, self.models[:1], C)
        started = time.perf_counter()
        sizes = [len(train_svms(kernel, [rows], C)[0].model.rows) for rows in self.models]
        print(f"{self.impostors} impostors, {np.mean(sizes):.0f} support vectors on average")
        return (time.perf_counter() - started) / len(self.models)

    def whole_qp(self) -> float:
        """With cvxopt's default tolerances, which are looser than ours."""
        size, kernel = len(self.labels), matrix(self._explicit(POINTS[2])[0])
        box = spmatrix([*-self.labels, *self.labels], range(2 * size), [*range(size)] * 2)
        limits, started = matrix(np.repeat([0, C], size)), time.perf_counter()
        solvers.qp(
            kernel,
            matrix(-self.labels),
            box,
            limits,
            matrix(1.0, (1, size)),
            matrix(0.0),
            options={"show_progress": False},
        )
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exp", type=Path, help="a telephone experiment of egs/librispeech, past stage 7")
    bench = Bench(parser.parse_args().exp)
    with threadpool_limits(1), sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        compare("one SVM, against the whole QP", bench.our_single, bench.whole_qp, repeats=1)
        compare(
            "per model across a ξ sweep, against libsvm",
            bench.our_sweep,
            lambda: min(map(bench.libsvm_sweep, (True, False))),
            2,
        )
    print(f"largest difference in bias from libsvm: {np.abs(np.diff([*bench.biases.values()], axis=0)).max():.1e}")


if __name__ == "__main__":
    run_program(main)
