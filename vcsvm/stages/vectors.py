"""Stage 4: Baum-Welch statistics and supervectors; and a checked copy of the user's own vectors."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vcsvm.arrays import Array
from vcsvm.conf.schema import Map
from vcsvm.data.datadir import DataDir
from vcsvm.data.scan import as_vector
from vcsvm.errors import UserError, first_few
from vcsvm.gmm.supervector import supervector, whitened_statistics
from vcsvm.io.archive import Archive, write_scp
from vcsvm.io.ark import ArkReader, writing_ark
from vcsvm.io.dubm import read_dubm
from vcsvm.io.files import write_lines
from vcsvm.jobs.progress import say
from vcsvm.jobs.tasks import Task, shards
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.plan import Plan
from vcsvm.stages.frames import Frames, read_frames
from vcsvm.stages.ubm import UBM_FILE


def open_vectors(plan: Plan, system: str, data: DataDir) -> Archive:
    """A system's vectors for one directory. Silent utterances have none."""
    return Archive.open(plan.vectors(system, data).require() / "vector.scp")


class StoredStatistics:
    """Counts and whitened first-order statistics, as recovered from what this stage stores."""

    def __init__(self, folder: str, ubm: str, relevance: float) -> None:
        self.arguments = folder, ubm, relevance
        self.ubm, self.relevance = read_dubm(Path(ubm)), relevance
        self._vectors, self._counts = (Archive.open(Path(folder) / name) for name in ("vector.scp", "counts.scp"))
        self.utterances = self._vectors.entries.keys()

    @classmethod
    def of(cls, plan: Plan, data: DataDir) -> "StoredStatistics":
        folder = plan.vectors("gsv", data).require()
        return cls(str(folder), str(plan.ubm().require() / UBM_FILE), plan.get(Map).relevance_factor)

    def read(self, utterances: Sequence[str]) -> tuple[Array, Array]:
        """(utterances, gaussians) and (utterances, gaussians, dimension)."""
        counts = self._counts.matrix(utterances)
        return counts, whitened_statistics(self.ubm, self._vectors.matrix(utterances), counts, self.relevance)


def compute_supervectors(folder: Path, name: str, ubm: str, relevance: float, frames: dict[str, Any]) -> list[Any]:
    gmm = read_dubm(Path(ubm))
    with writing_ark(folder / f"vector.{name}.ark") as vectors, writing_ark(folder / f"counts.{name}.ark") as counts:
        for utterance, speech in read_frames(frames):
            stats = gmm.statistics(speech)
            vectors.write(utterance, supervector(gmm, stats, relevance))
            counts.write(utterance, stats.counts)
    return [vectors.entries, counts.entries]


def copy_vectors(folder: Path, name: str, root: str, dimension: int, entries: dict[str, str]) -> dict[str, str]:
    with ArkReader(root) as reader, writing_ark(folder / f"vector.{name}.ark") as ark:
        for utterance, entry in entries.items():
            vector = as_vector(utterance, reader.read(utterance, entry))
            if len(vector) != dimension:
                raise UserError(f"{utterance}: has dimension {len(vector)}, but the first impostor has {dimension}")
            ark.write(utterance, vector)
    return ark.entries


def _make_supervectors(experiment: Experiment, plan: Plan, data: DataDir) -> None:
    output, frames = plan.vectors("gsv", data), Frames(plan, data)
    shared = {"ubm": plan.ubm().require() / UBM_FILE, "relevance": experiment.settings.get(Map).relevance_factor}
    with output.building() as folder:
        parts = enumerate(shards(list(frames.counts), 32), 1)
        tasks = [Task(folder, str(n), {"frames": frames.part(part)}) for n, part in parts]
        results = experiment.launcher.run(f"supervectors {data.name}", compute_supervectors, tasks, shared)
        write_scp(folder / "vector.scp", output.path, (vectors for vectors, _ in results))
        write_scp(folder / "counts.scp", output.path, (counts for _, counts in results))
        write_lines(folder / "silent", frames.silent)
    if frames.silent:
        listed = f"{first_few(frames.silent)}; all are in {output.path / 'silent'}"
        say(f"{data.name}: {len(frames.silent)} utterances have too little speech and get no vector: {listed}")


def _copy_vectors(experiment: Experiment, plan: Plan, data: DataDir) -> None:
    output, entries, impostors = plan.vectors("vectors", data), data.vectors.entries, experiment.roles.impostors.vectors
    with ArkReader(impostors.root) as reader:
        shared = {"root": data.root, "dimension": reader.read(*next(iter(impostors.entries.items()))).size}
    with output.building() as folder:
        parts = enumerate(shards(list(entries), 512), 1)
        tasks = [Task(folder, str(n), {"entries": {utt: entries[utt] for utt in part}}) for n, part in parts]
        results = experiment.launcher.run(f"copy vectors {data.name}", copy_vectors, tasks, shared)
        write_scp(folder / "vector.scp", output.path, results)


def extract_vectors(experiment: Experiment) -> None:
    plan = Plan(experiment)
    makers = {"gsv": _make_supervectors} if experiment.speech_systems else {}
    makers |= {"vectors": _copy_vectors} if "vectors" in experiment.systems else {}
    for system, make in makers.items():
        for data in experiment.roles.scored:
            if plan.vectors(system, data).is_current():
                say(f"{system} {data.name}: up to date")
            else:
                make(experiment, plan, data)
