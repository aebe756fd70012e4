"""Write one row of a finished experiment as a trained system."""

import csv
import os
import subprocess
import sys
import tempfile
import zlib
from dataclasses import asdict
from functools import reduce
from pathlib import Path

import numpy as np

from vcsvm import __version__
from vcsvm.backend.points import Point
from vcsvm.conf.options import flag
from vcsvm.dirs.models import conf_files
from vcsvm.dirs.scores import ScoreDir, sides_of
from vcsvm.errors import UserError
from vcsvm.evaluation.metrics import summarise
from vcsvm.io.files import digest, new_directory, write_json, write_text
from vcsvm.recipes import scripts_home
from vcsvm.report.calibrator import FUSED, Key
from vcsvm.report.formats import number
from vcsvm.report.results import Results
from vcsvm.trained.copying import Copier
from vcsvm.trained.system import FORMAT, INDEX

_LEAST_FRAMES = 100  # A second of speech, unless dev's utterances are hardly longer.


def _on_dev(results: Results, key: Key) -> dict[str, float]:
    """The figures of its LLRs; a fusion's error rates are cross-validated."""
    scores, llrs = results.scored(key, dev := results.all_sets[0])
    return summarise(scores if key == FUSED or llrs is None else llrs, llrs, dev.trials.target, results.costs)


def _chosen(results: Results, system: str, method: str) -> Key:
    """The best on dev, by the report's own table. A fusion must beat its parts."""
    assert results.dev
    with open(results.path / "results.tsv", encoding="utf-8", newline="") as stream:
        rows = [row for row in csv.DictReader(stream, delimiter="\t") if row["set"] == results.dev.name]
    keys = dict(zip(dict.fromkeys([*results.keys(results.dev), *results.shown_keys]), rows, strict=True))
    named = [key for key in keys if system in ("", key.system)]
    tuned = [key for key in named if keys[key]["selected"] == "true" and method in ("", key.point.method)]
    if not (candidates := tuned or [key for key in named if method in (key.point.name, key.point.text)]):
        have = ", ".join(f"{key.system} {key.point.method}" for key, row in keys.items() if row["selected"] == "true")
        raise UserError(f"{results.path.parent} has no row for {f'{system} {method}'.strip()}; it has {have}")
    metric = next(iter(results.tunings.values())).sweep.select_metric
    if (
        len(candidates) > 1
        and FUSED in candidates
        and np.count_nonzero(results.calibrator.fusion.calibration.weights) < 2
    ):
        candidates.remove(FUSED)
    if len(set(results.dev.sizes.tolist()) - {0}) > 1:  # Then LLRs rank the trials otherwise than the scores do.
        return min(candidates, key=lambda key: _on_dev(results, key)[metric])
    return min(candidates, key=lambda key: float(keys[key][metric]))


def _varied(dev: ScoreDir, points: list[Point], folder: Path) -> ScoreDir:
    """Have dev's step score it with other numbers of enrolment utterances. The experiment is not written to."""
    (folder / "conf").mkdir(parents=True)
    own = {name: values for name, values in dev.settings.items() if name in ("svm", "sweep", "subspace", "map", "gmm")}
    for name, content in conf_files(own).items():
        write_text(folder / name, content)
    given = dev.arguments
    words = [
        f"{flag(name)}={given[name]}"
        for name in ("root", "enroll", "model2utt", "columns", "conditions", "cohort")
        if given.get(name)
    ]
    words += ["--as-is"] * bool(given["as_is"]) + [f"--points={','.join(p.text for p in points)}"] * (
        "backend" in given
    )
    words += [given.get("backend") or given["ubm"], sides_of(given)[0], given["trials"], str(folder / "varied")]
    script = scripts_home() / "steps" / f"{dev.index['step']}.py"
    command = [sys.executable, str(script), "--vary-enrolment", f"--conf={folder / 'conf'}", *words]
    environment = os.environ | {"VCSVM_ROOT": str(scripts_home()), "PYTHONUTF8": "1"}
    if (done := subprocess.run(command, env=environment, capture_output=True, text=True)).returncode:
        raise UserError(f"calibrating for the number of enrolment utterances failed: {done.stderr.strip()}")
    return ScoreDir(folder / "varied")


def _checksum(file: Path) -> int:
    with file.open("rb") as stream:
        return reduce(lambda total, block: zlib.crc32(block, total), iter(lambda: stream.read(1 << 22), b""), 0)


def export(exp: Path, target: Path, system: str, method: str) -> list[str]:
    """Returns what to tell the user."""
    results = Results.of_report(exp / "report")
    if not (dev := results.dev):
        raise UserError(f"{exp} has no dev set, which a system needs for its calibration")
    key, calibrator = _chosen(results, system, method), results.calibrator
    parts = list(calibrator.parts(key))
    with new_directory(target) as home, tempfile.TemporaryDirectory(dir=home.parent, prefix=".vcsvm-") as scratch:
        for name in dict.fromkeys(part.system for part in parts):
            points, known = [part.point for part in parts if part.system == name], results.varied.get(name)
            if not (known and known.points.keys() >= {*points}):
                results.varied[name] = _varied(results.dirs[name][dev.name], points, Path(scratch, name).absolute())
        calibration, copier = calibrator.calibration(key), Copier(home)
        weighted = [(part, weight) for part, weight in zip(parts, calibration.weights.tolist(), strict=True) if weight]
        if not weighted:
            raise UserError(f"{key.system} {key.label} gives every dev trial the same score; export another method")
        specs = [
            copier.part(results.dirs[part.system][dev.name], part.point)
            | {"weight": weight, "shift": asdict(calibrator.shift(part))}
            for part, weight in weighted
        ]
        kinds = {"vectors" if spec["source"]["kind"] == "Given" else "speech" for spec in specs}
        if len(kinds) > 1:
            raise UserError(
                "this fusion needs both audio and your own embeddings; export one of its systems with --system"
            )
        figures = _on_dev(results, key)
        files = {str(file.relative_to(home)): file for file in sorted(home.rglob("*")) if file.is_file()}
        index = {"vcsvm_format": FORMAT, "made_by": f"vcsvm {__version__}", "name": f"{key.system} {key.label}"}
        index |= {"reads": kinds.pop(), "takes_audio": copier.takes_audio}
        index |= {"costs": results.costs, "dev": figures, "offset": calibration.offset}
        index |= {"least_frames": min(_LEAST_FRAMES, int(np.median(copier.speech_frames or [0])) // 2), "parts": specs}
        sizes = {name: file.stat().st_size for name, file in files.items()}
        identity = digest([[spec | {"weight": 0, "shift": 0} for spec in specs], [*map(_checksum, files.values())]])
        write_json(home / INDEX, index | {"identity": identity, "files": sizes}, indent=1)
    lines = [f"{target}: {index['name']}, {sum(sizes.values()) / 1e6:,.1f} MB"]
    lines += [f"  part: {part.system} {part.label}" for part, _ in weighted] * (key == FUSED)
    costs = f"min DCF {number(figures['min_dcf'], 3)}, actual DCF {number(figures['act_dcf'], 3)}"
    lines += [f"on dev, which tuned it: EER {number(figures['eer'])}%, {costs}"]
    lines += [f"it accepts from an LLR of {number(results.costs.threshold)}"]
    if copier.speech_frames:
        lines += [f"its LLRs are for recordings with about {np.median(copier.speech_frames):,.0f} frames of speech"]
    if not figures["eer"]:
        lines += ["Dev has no errors, so its size alone limits the LLRs; a larger dev would tell more."]
    if not all(spec["shift"]["stretch"] or spec["shift"]["shift"] for spec in specs):
        usual = specs[0]["shift"]["usual"]
        lines += [f"Dev's trials are too sparse to vary, so the LLRs hold only for {usual:g} enrolment recordings."]
    return lines
