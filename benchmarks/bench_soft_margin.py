#!/usr/bin/env python3
"""The SVM solver beside libsvm with thousands of impostors at the bound, in the graded kernel. One thread each."""

import argparse
import time
from pathlib import Path

import _environment  # noqa: F401
import numpy as np
import sklearn
from measuring import compare
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from vcsvm.backend.kernel import FeatureKernel
from vcsvm.backend.points import Point
from vcsvm.conf.schema import Svm
from vcsvm.errors import run_program
from vcsvm.jobs.tasks import import_file
from vcsvm.recipes import root
from vcsvm.svm.limits import TOLERANCE
from vcsvm.svm.training import train_svms

POINT, C = Point("vcsvm-graded", xi=100.0, gamma=1.0), Svm.c[0]


class Bench:
    """libsvm gets a precomputed kernel, which is not timed, so the impostors must be few enough for one."""

    def __init__(self, exp: Path, step: int, models: int, impostor_c: float) -> None:
        jobs = import_file(root() / "steps/_point_jobs.py")
        job = jobs.Job(exp / "vectors/subspaces", exp / "vectors/scores/dev/.products", {})
        back_end, self.impostor_c = job.together.back_end, impostor_c
        parts = back_end.vectors[::step], job.together.vectors(np.array([rows[0] for rows in job.enrolments[:models]]))
        self.kernel = FeatureKernel(parts, back_end.metric(POINT, {}), len(parts[0]), renorm=True)
        self.rows, self.biases = len(parts[0]) + np.arange(len(parts[1])), dict[str, list[float]]()

    def ours(self) -> float:
        started = time.perf_counter()
        svms = train_svms(self.kernel, list(self.rows[:, None]), C, impostor_c=self.impostor_c)
        self.biases["ours"] = [svm.model.bias for svm in svms]
        return (time.perf_counter() - started) / len(svms)

    def libsvm(self, shrinking: bool) -> float:
        n, boxes = self.kernel.impostors, {1: C, -1: self.impostor_c}
        whole = self.kernel.block(np.arange(self.rows[-1] + 1))
        kernel, labels = whole[: n + 1, : n + 1].copy(), np.append(-np.ones(n), 1)
        svc = SVC(kernel="precomputed", class_weight=boxes, tol=2 * TOLERANCE, shrinking=shrinking)
        started, self.biases["libsvm"], support = time.perf_counter(), [], []
        for row in self.rows:
            kernel[-1] = kernel[:, -1] = np.append(whole[row, :n], whole[row, row])
            self.biases["libsvm"].append(svc.fit(kernel, labels).intercept_[0])
            support.append(len(svc.support_))
        print(f"{n} impostors, {np.mean(support):.0f} support vectors on average")
        return (time.perf_counter() - started) / len(self.rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exp", type=Path, help="an experiment on embeddings, past stage 7")
    parser.add_argument("--step", type=int, default=10, help="take every n-th impostor")
    parser.add_argument("--models", type=int, default=40)
    parser.add_argument("--impostor-c", type=float, default=0.0009)
    bench = Bench(**vars(parser.parse_args()))
    with threadpool_limits(1), sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        compare("per model, against libsvm", bench.ours, lambda: min(map(bench.libsvm, (True, False))), 2)
    print(f"largest difference in bias from libsvm: {np.abs(np.diff([*bench.biases.values()], axis=0)).max():.1e}")


if __name__ == "__main__":
    run_program(main)
