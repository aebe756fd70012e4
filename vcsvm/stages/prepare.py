"""Stage 0: let the recipe write its data directories."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from vcsvm.errors import UserError
from vcsvm.jobs.progress import say
from vcsvm.recipe.experiment import Experiment, lock
from vcsvm.recipe.output import STAMP, Output

# Said of the data at the top of every report.
DESCRIPTION = "description.txt"


def prepare_data(experiment: Experiment) -> None:
    if experiment.memory.prepares_data:
        experiment.recipe.module.prepare(experiment, experiment.memory.read_recipe_options())
        experiment.memory.prepared = experiment.preparation()
        experiment.memory.write(experiment.path)
    else:
        say("nothing to prepare: the data was given")


@contextmanager
def writing_data(
    experiment: Experiment, version: int, options: Mapping[str, str], corpus: str = ""
) -> Iterator[Path | None]:
    """For recipes: the folder that will become --data, or None if that is up to date.

    `corpus` is a digest of the files that the data comes from.
    """
    data = experiment.data
    if data.is_dir() and any(data.iterdir()) and not (data / STAMP).exists():
        raise UserError(
            f"{data} holds files that stage 0 did not write; give --data a new directory, "
            "or start at --stage 1 to use them as they are"
        )
    # The path is part of the key, because wav.scp holds it.
    output = Output(data, 0, version, {**options, "--data": str(data)}, {"corpus": corpus})
    if not output.is_current():
        held = lock(data.with_name(f".{data.name}.lock"), data)
        with output.building() as folder:
            yield folder
        os.close(held)
    else:
        say(f"{data} is up to date")
        yield None
