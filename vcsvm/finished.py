"""Whether a whole run of run.sh would find nothing to do.

The steps would find that out one after another, each in a process of its own, and after stage 1 has read all the data.
Here one process applies the same rule, that of reruns.py, to the outputs of the last run.
"""

from dataclasses import asdict
from pathlib import Path

from vcsvm.dirs.records import record_of
from vcsvm.edits import release_checksum
from vcsvm.errors import UserError
from vcsvm.io.files import digest, write_text
from vcsvm.io.output import checksum, read_stamp
from vcsvm.origin import Wiring
from vcsvm.reruns import PLAN, Checker, OutOfDate, end_of_last_run, outputs_of_last_run
from vcsvm.step import Step

_CALL = ".whole_run"  # In the plan's folder, which every run writes anew.


def _call(wiring: Wiring) -> str:
    """A digest of the options, the conf files, the plan and the version of a run."""
    conf_files = [file for layer in wiring.experiment.layers for file in layer.rglob("*.conf") if file.is_file()]
    confs = {str(file): checksum(file.read_bytes()) for file in conf_files}
    return digest([wiring.exp, asdict(wiring.experiment), wiring.plan, confs, release_checksum()])


def note_whole_run(wiring: Wiring) -> None:
    """For a run of all stages, once its data has been checked. An edited run.sh may do more than its stamps say."""
    if wiring.script.is_as_shipped:
        write_text(wiring.exp / PLAN / _CALL, _call(wiring))


class _Strict(Checker):
    """An output is also out of date if one of its files is lost, or has been written by hand since the last run."""

    def _without_record(self, folder: Path, problems: list[tuple[int, OutOfDate]]) -> bool:
        if not folder.exists():
            raise OutOfDate(folder, "it has not been made", None)
        return True

    def _staleness(self, step: Step) -> str | None:
        if not all((step.out / name).exists() for name in read_stamp(step.out).get("files", ())):
            return "it has lost a file"
        end = end_of_last_run(self.exp)
        if any(file.lstat().st_mtime_ns > end for file in step.out.iterdir()):
            return "it has been written to"
        return step.staleness_for_reader()


def is_finished(wiring: Wiring) -> bool:
    """Whether the last run was like this one and came to its end, and all that it made is still up to date."""
    call = wiring.exp / PLAN / _CALL
    if not (wiring.script.is_as_shipped and call.exists() and call.read_text() == _call(wiring)):
        return False
    outputs = outputs_of_last_run(wiring.exp)
    if wiring.exp / "report" not in outputs or not all(map(record_of, outputs)):
        return False
    try:
        checker = _Strict(wiring, Step.named)
        for output in outputs:
            checker.require([output])
    except UserError, OSError:  # The run will mend it, or say what is wrong.
        return False
    return True
