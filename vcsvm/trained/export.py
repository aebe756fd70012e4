"""Write one row of a finished experiment as a trained system."""

import csv
import os
import subprocess
import sys
import textwrap
import warnings
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm import __version__
from vcsvm.backend.points import Point
from vcsvm.conf.options import flag
from vcsvm.dirs.models import conf_files
from vcsvm.dirs.profiles import compared_among
from vcsvm.dirs.scores import ScoreDir, sides_of
from vcsvm.edits import changed_files
from vcsvm.errors import UserError, first_few
from vcsvm.evaluation.metrics import summarise
from vcsvm.io import npy
from vcsvm.io.files import new_directory, workspace, write_json, write_text
from vcsvm.report.calibrator import FUSED, Key
from vcsvm.report.formats import Table, number
from vcsvm.report.results import Results
from vcsvm.report.tables import distortion_table, session_note
from vcsvm.trained.back_end import LLR_ERROR
from vcsvm.trained.code import edits_that_apply, present_edits
from vcsvm.trained.copying import Copier
from vcsvm.trained.currency import home_of_steps, require_current
from vcsvm.trained.familiar import is_wide, vector_range
from vcsvm.trained.integrity import checksums, identity_of, sealed
from vcsvm.trained.system import FORMAT, INDEX, VECTOR_RANGE

_LEAST_FRAMES = 100  # A second of speech, unless dev's utterances are hardly longer.
_NO_SCENES = (
    "It was not calibrated in simulated scenes, so a room or a noise that two recordings share will pass for the "
    "voice. For real recordings, run the experiment with --set speech.detect=true --set augment.copies=1, and with "
    "augment.scenes above 0."
)


def _on_dev(results: Results, key: Key) -> dict[str, float]:
    """Its error rates, which for a fusion are cross-validated, and the costs of its LLRs."""
    dev, calibrator = results.all_sets[0], results.calibrator
    ranked = calibrator.fusion.held_out if key == FUSED else calibrator.plain_llrs(key, dev)
    return summarise(ranked, calibrator.llrs(key, dev), dev.trials.target, results.costs)


def _weighted_parts(results: Results, key: Key) -> dict[Key, float]:
    """The parts of a row that have a weight in its calibration."""
    weights = results.calibrator.calibration(key).weights.tolist()
    return {part: weight for part, weight in zip(results.calibrator.parts(key), weights, strict=True) if weight}


def _inputs_of(results: Results, parts: Iterable[Key]) -> list[str]:
    """What these parts start from. A system takes only one kind of input."""
    kinds = set()
    for part in parts:
        settings = results.tunings[part.system].dev.settings
        if "mfcc" in settings or "neural" in settings:
            kinds.add("audio")
        else:
            kinds.add("your own features" if "features" in settings else "your own embeddings")
    return sorted(kinds)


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
        if ":" in method:
            have += ". A point must name all axes of its method, as in vcsvm-weighted:corank=16:xi=3"
        raise UserError(f"{results.path.parent} has no row for {f'{system} {method}'.strip()}; it has {have}")
    metric = next(iter(results.tunings.values())).sweep.select_metric
    if len(candidates) > 1 and FUSED in candidates:
        weighted = _weighted_parts(results, FUSED)
        if len(weighted) < 2 or len(_inputs_of(results, weighted)) > 1:
            candidates.remove(FUSED)
    if len(set(results.dev.sizes.tolist()) - {0}) > 1:  # Then the LLRs rank the trials differently from the scores.
        return min(candidates, key=lambda key: _on_dev(results, key)[metric])
    return min(candidates, key=lambda key: float(keys[key][metric]))


def _scored_again(home: Path, dev: ScoreDir, points: list[Point], out: Path, *options: str) -> ScoreDir:
    """Have the step that made a score dir score these points into `out`. The experiment is not written to."""
    folder = out.with_name(f"{out.name}.settings")
    (folder / "conf").mkdir(parents=True)
    scoring_files = "svm", "sweep", "subspace", "map", "gmm"
    settings = {name: values for name, values in dev.settings.items() if name in scoring_files}
    for name, content in conf_files(settings).items():
        write_text(folder / name, content)
    given = dev.arguments
    words = [
        f"{flag(name)}={given[name]}"
        for name in ("root", "enroll", "model2utt", "columns", "conditions", "cohort")
        if given.get(name)
    ]
    if given["as_is"]:
        words.append("--as-is")
    if "backend" in given:
        words.append(f"--points={','.join(point.text for point in points)}")
    words += [given.get("backend") or given["ubm"], sides_of(given)[0], given["trials"], str(out)]
    script = home / "steps" / f"{dev.index['step']}.py"
    command = [sys.executable, str(script), *options, f"--conf={folder / 'conf'}", *words]
    environment = os.environ | {"VCSVM_ROOT": str(home), "PYTHONUTF8": "1", "VCSVM_STAGE": ""}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"scoring {out.name} for the calibration failed: {done.stderr.strip()}")
    return ScoreDir(out)


def _complete_calibration_scores(results: Results, parts: list[Key], recipe: Path, scratch: Path) -> None:
    """Give `results` each part's scores by enrolment size and in the scenes, where the experiment lacks them."""
    assert results.dev
    for system in dict.fromkeys(part.system for part in parts):
        points = [part.point for part in parts if part.system == system]
        work = scratch / "scores" / system
        by_size = results.enrolment_size_scores.get(system)
        if not (by_size and by_size.points.keys() >= set(points)):
            dev_scores = results.dirs[system][results.dev.name]
            by_size = _scored_again(recipe, dev_scores, points, work / "varied", "--vary-enrolment")
            results.enrolment_size_scores[system] = by_size
        if results.scenes:
            in_scenes = results.scenes.dirs[system]
            if not in_scenes.points.keys() >= set(points):
                results.scenes.dirs[system] = _scored_again(recipe, in_scenes, points, work / in_scenes.name)


def _dev_remarks(results: Results, figures: dict[str, float], specs: list[dict[str, Any]]) -> list[str]:
    """What the user should know about the limits of dev."""
    lines = []
    if note := session_note(results):
        lines.append(note)
    if not figures["eer"]:
        lines.append("Dev has no errors, so its size alone limits the LLRs; a larger dev would tell more.")
    if not all(spec["shift"]["stretch"] or spec["shift"]["shift"] for spec in specs):
        usual = specs[0]["shift"]["usual"]
        lines.append(f"Dev's trials are too sparse to vary, so the LLRs hold only for {usual:g} enrolment recordings.")
    return lines


def _what_it_is_for(by_distortion: Table | None, copier: Copier) -> list[str]:
    """The recordings for which its LLRs hold."""
    if by_distortion:
        return ["", *textwrap.wrap(by_distortion.caption, 100), by_distortion.text()]
    lines = []
    if copier.speech_frames:
        lines.append(f"its LLRs are for recordings with about {np.median(copier.speech_frames):,.0f} frames of speech")
    if copier.takes_audio:
        lines.append(_NO_SCENES)
    return lines


def _warn_of_other_code(exp: Path, index: dict[str, Any]) -> None:
    if edited := changed_files(index["code"], present_edits(index["parts"])):
        warnings.warn(
            f"{exp} was made with other code in {first_few(edited)}. A system runs the present code, so the error "
            "rates of the experiment may not hold for it",
            stacklevel=1,
        )


def _least_frames(copier: Copier) -> int:
    if copier.speech_frames:
        return min(_LEAST_FRAMES, int(np.median(copier.speech_frames)) // 2)
    return _LEAST_FRAMES if copier.takes_audio else 0


def export(exp: Path, target: Path, system: str, method: str, as_is: bool = False, exact: bool = False) -> list[str]:
    """Returns what to tell the user."""
    made_with = require_current(exp, as_is)
    results = Results.of_report(exp / "report")
    dev = results.dev
    if not dev:
        raise UserError(f"{exp} has no dev set, which a system needs for its calibration")
    key = _chosen(results, system, method)
    calibrator = results.calibrator
    parts = list(calibrator.parts(key))
    recipe = home_of_steps(exp)
    with new_directory(target) as home, workspace(home.parent) as scratch:
        _complete_calibration_scores(results, parts, recipe, scratch)
        calibration = calibrator.calibration(key)
        copier = Copier(home)
        weighted = _weighted_parts(results, key)
        if not weighted:
            raise UserError(f"{key.system} {key.label} gives every dev trial the same score; export another method")
        if len(inputs := _inputs_of(results, weighted)) > 1:
            raise UserError(f"this fusion needs both {' and '.join(inputs)}; export one of its systems with --system")
        llr_error = 0.0 if exact else LLR_ERROR / len(weighted)
        specs: list[dict[str, Any]] = [
            copier.part(results.dirs[part.system][dev.name], part.point, llr_error / abs(weight))
            | {"weight": weight, "shift": asdict(calibrator.shift(part))}
            for part, weight in weighted.items()
        ]
        reads = "vectors" if specs[0]["source"]["kind"] == "Given" else "speech"
        figures = _on_dev(results, key)
        scenes = calibrator.scene_calibration(key)
        dev_scores = results.dirs[next(iter(weighted)).system][dev.name]
        profile_source = None
        if results.scenes:
            of_all_systems = [by_set[dev.name] for by_set in results.dirs.values()]
            profile_source = copier.profile_source(compared_among(results.scenes.quality, of_all_systems))
        files = {str(file.relative_to(home)): file for file in sorted(home.rglob("*")) if file.is_file()}
        sums = checksums(files.values())
        identity = identity_of(specs, sums, profile_source)
        if reads == "vectors":
            files[VECTOR_RANGE] = home / VECTOR_RANGE
            npy.save_bundle(files[VECTOR_RANGE], **vars(vector_range(dev_scores)))
            sums += checksums([files[VECTOR_RANGE]])
        index = {"vcsvm_format": FORMAT, "made_by": f"vcsvm {__version__}", "name": f"{key.system} {key.label}"}
        index |= {"reads": reads, "takes_audio": copier.takes_audio}
        index |= {"costs": results.costs, "dev": figures, "offset": calibration.offset}
        index |= {"least_frames": _least_frames(copier), "parts": specs}
        sizes = {name: file.stat().st_size for name, file in files.items()}
        index |= {
            "scenes": scenes and scenes.as_lists(),
            "profile_source": profile_source,
            "wide_parts": [copier.takes_audio and is_wide(results.dirs[spec["system"]][dev.name]) for spec in specs],
        }
        index["code"] = present_edits(specs) if made_with is None else edits_that_apply(specs, made_with)
        index |= {"identity": identity, "files": sizes, "checksums": dict(zip(files, sums, strict=True))}
        write_json(home / INDEX, sealed(index), indent=1)
        by_distortion = distortion_table(results, key) if scenes else None
    lines = [f"{target}: {index['name']}, {sum(sizes.values()) / 1e6:,.1f} MB"]
    if made_with is not None and not as_is:
        lines.append("Its data, conf folder or run.sh is no longer there, so it was exported as it was made.")
    _warn_of_other_code(exp, index)
    if key == FUSED:
        lines += [f"  part: {part.system} {part.label}" for part in weighted]
    costs = f"min DCF {number(figures['min_dcf'], 3)}, actual DCF {number(figures['act_dcf'], 3)}"
    lines += [f"on dev, which tuned it: EER {number(figures['eer'])}%, {costs}"]
    lines += [f"it accepts from an LLR of {number(results.costs.threshold)}"]
    return lines + _what_it_is_for(by_distortion, copier) + _dev_remarks(results, figures, specs)
