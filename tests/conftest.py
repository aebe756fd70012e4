import shutil
from types import SimpleNamespace

import pytest
from helpers import ROOT, SMALL, all_scores, recipe_directory, run, write_conf, write_vector_data
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, max_examples=200, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spoken(tmp_path_factory):
    """A small simulated corpus, and an unbroken run on it up to stage 8. Tests must not change either."""
    folder = tmp_path_factory.mktemp("spoken")
    data, exp, conf = folder / "data", folder / "exp", write_conf(folder / "conf", SMALL)
    run("--recipe", ROOT, "--data", data, "--exp", exp, "--conf", conf, "--stop-stage", 8)
    return SimpleNamespace(data=data, exp=exp, conf=conf, scores=all_scores(exp))


@pytest.fixture
def audio(spoken, tmp_path):
    """A copy of that corpus's tables, for a test to edit."""
    data = shutil.copytree(spoken.data, tmp_path / "data", ignore=shutil.ignore_patterns("wav", "stamp.json"))
    return _case(tmp_path, data)


@pytest.fixture
def vectors(tmp_path):
    case = _case(tmp_path, tmp_path / "data")
    case.vectors = write_vector_data(case.data)
    return case


@pytest.fixture
def own(tmp_path):
    """A recipe directory to edit, with small settings."""
    folder = recipe_directory(tmp_path / "own")
    write_conf(folder / "conf", SMALL)
    return folder


def _case(folder, data):
    case = SimpleNamespace(data=data, exp=folder / "exp", conf=write_conf(folder / "conf", SMALL))
    case.set = lambda **files: write_conf(case.conf, SMALL, **files)
    case.run = lambda *more, **keywords: run("--data", data, "--exp", case.exp, "--conf", case.conf, *more, **keywords)
    return case
