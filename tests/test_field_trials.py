"""A system from a user's own audio, with the default augmentation, in rooms and noises that it has not met."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from helpers import assert_same_scores, call, lines, public_data, run, score_file, table, vcsvm, write_conf
from scipy import signal

from vcsvm import System
from vcsvm.data.datadir import DataDir
from vcsvm.data.scene_trials import ScenePlan
from vcsvm.data.trial_set import TrialSet

RATE = 8000
RNG = np.random.default_rng(0)
ROOM = np.append(1, RNG.normal(0, 0.08, 3000) * 1000 ** -np.linspace(0, 1, 3000))


def under(speech, sound, snr_db):
    return speech + sound * speech.std() / sound.std() * 10 ** (-snr_db / 20)


def seconds(samples):
    return np.arange(len(samples)) / RATE


DISTORTIONS = {
    "unchanged": lambda x: x,
    "a beep first": lambda x: np.append(0.3 * np.sin(np.arange(5000) * 0.7), x),
    "faint": lambda x: x / 200,
    "hiss": lambda x: under(x, RNG.normal(size=len(x)), 15),
    "hum": lambda x: under(x, signal.sawtooth(2 * np.pi * 60 * seconds(x)), 15),
    "ticking": lambda x: under(x, np.sin(9000 * seconds(x)) * np.exp(-80 * (seconds(x) % 0.5)), 10),
    "a room": lambda x: signal.fftconvolve(x, ROOM)[: len(x)] / 3,
}


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    folder = tmp_path_factory.mktemp("field")
    data, exp = folder / "data", folder / "exp"
    prepare = "--corpus", public_data("."), "--utterance-length", 10, "--stop-stage", 0
    call("egs/librispeech/run.sh", *prepare, "--data", data, "--exp", folder / "recipe")
    conf = write_conf(
        folder / "conf",
        ubm="--num-gauss=128 --num-iters=2",
        sweep="--methods=cosine-vcsvm:score-norm=as,nap --corank=8,32 --xi=22",
        sets="--eval=eval",
        report="--resamples=100 --figures=false",
    )
    said = run("--data", data, "--exp", exp, "--conf", conf)
    exported = vcsvm("export", "--method", "cosine-vcsvm", exp, folder / "system")
    files, sex, people = table(data / "eval/wav.scp"), table(data / "eval/spk2gender"), {}
    for speaker, own in table(data / "eval/spk2utt").items():
        chapters = {}
        for utterance in own.split():
            chapters.setdefault(utterance.split("-")[1], []).append(files[utterance])
        first, second = list(chapters.values())[:2]
        people[speaker] = SimpleNamespace(enrolment=first[:2], tests=second[:2], sex=sex[speaker])
    system = System.load(folder / "system")
    return SimpleNamespace(data=data, exp=exp, said=said, exported=exported, people=people, system=system)


def read(files):
    return np.concatenate([soundfile.read(file)[0] for file in files])


@pytest.mark.parametrize("name", DISTORTIONS)
def test_what_both_recordings_share_does_not_pass_for_the_voice(field, name):
    system, people, distort = field.system, field.people, DISTORTIONS[name]
    enrolled = {speaker: system.enrol(distort(read(own.enrolment)), RATE) for speaker, own in people.items()}
    strangers, owners = [], []
    for speaker, own in people.items():
        for file in own.tests:
            accepted = dict(system.identify(enrolled, distort(read([file])), RATE))
            owners.append(speaker in accepted)
            strangers += [other in accepted for other in people if other != speaker and people[other].sex == own.sex]
    assert np.mean(strangers) <= 0.1  # Of only 120 trials, among 12 speakers.
    assert np.mean(owners) >= 0.4 or name not in ("unchanged", "a beep first", "faint")


def test_the_level_leaves_the_llr_as_it_is(field):
    own = next(iter(field.people.values()))
    speaker, samples = field.system.enrol(own.enrolment[0]), read(own.tests[:1])
    assert field.system.score(speaker, samples / 300, RATE) == pytest.approx(
        field.system.score(speaker, samples, RATE), abs=0.01
    )


def test_what_cannot_be_judged_is_refused_with_its_cause(field):
    own = next(iter(field.people.values()))
    speaker, samples = field.system.enrol(own.enrolment[0]), read(own.tests[:1])
    refused = {
        "holds no speech": (RNG.normal(0, 0.1, 10 * RATE), RATE),
        "no sound above 2220 Hz": (signal.resample(signal.resample(samples, 5 * RATE), 10 * RATE), RATE),
        "is no audio": (np.ones((500, 20)),),
    }
    for cause, recording in refused.items():
        with pytest.raises(ValueError, match=cause):
            field.system.score(speaker, *recording)


def test_an_enrolment_of_two_people_gets_a_warning(field, tmp_path):
    ann, bob = (next(own for own in field.people.values() if own.sex == sex) for sex in "fm")
    words = "enrol", field.system.path, tmp_path / "store"
    assert "warning" not in vcsvm(*words, "ann", *ann.enrolment)
    said = vcsvm(*words, "mixed", *ann.enrolment, ann.tests[0], bob.tests[0])
    assert f"warning: {bob.tests[0]}: these do not match" in said and "is also accepted as ann" in said
    assert vcsvm("verify", field.system.path, tmp_path / "store", "ann", bob.tests[1]).endswith(" reject\n")


def test_the_report_has_the_llrs_of_the_system_and_its_errors_by_distortion(field, tmp_path):
    vcsvm("score", field.system.path, field.data / "eval", field.data / "eval/trials", tmp_path / "llrs")
    assert_same_scores(score_file(tmp_path / "llrs"), score_file(field.exp / "report/llr/gsv_eval_cosine-vcsvm"), 1e-3)
    assert "Errors by distortion" in (field.exp / "report/RESULTS.md").read_text()
    # The table's first row, worked out from the system's own LLRs on the scenes.
    scenes = field.exp / "augmented/dev_scenes"
    kinds = table(scenes / "utt2chan")
    clean = [line.split() for line in lines(scenes / "trials") if {kinds[u] for u in line.split()[:2]} == {"clean"}]
    (tmp_path / "trials").write_text("".join(f"{model} {test}\n" for model, test, _ in clean))
    vcsvm("score", field.system.path, scenes, tmp_path / "trials", tmp_path / "scenes")
    llrs = score_file(tmp_path / "scenes")
    missed = 100 * np.mean([llrs[model, test] < 2.2925 for model, test, label in clean if label == "target"])
    row = next(line.split() for line in field.exported.splitlines() if line.startswith("none "))
    assert float(row[2]) == pytest.approx(missed, abs=0.3) and "\nroom " in field.exported


def test_scenes_join_only_sessions_and_sexes_that_devs_list_joins(field):
    plan, sex = (
        ScenePlan(TrialSet.in_directory(DataDir(field.data / "dev", "")), 50),
        table(field.data / "dev/spk2gender"),
    )
    source = {take.name: take.utterance.split("-") for take in plan.takes}
    trials = plan.trials()
    assert len(trials) > 1000
    for model, test, target in trials:
        (claimed, chapter, _), (speaking, other_chapter, _) = source[model], source[test]
        assert target == (claimed == speaking) and chapter != other_chapter and sex[claimed] == sex[speaking]


def test_it_goes_on_when_moved_and_knows_what_is_out_of_date(field, tmp_path):
    exp = shutil.copytree(field.exp, tmp_path / "exp", copy_function=shutil.copyfile)
    assert "done in" not in run("--exp", exp)
    assert "--stage 2" in run("--exp", exp, "--stage", 7, "--set", "speech.detect=false", ok=False)
    assert "--stage 2" in run("--exp", exp, "--stage", 7, "--set", "augment.copies=0", ok=False)
    vcsvm("export", "--method", "cosine-vcsvm:corank=8:xi=22:score-norm=as", exp, tmp_path / "other")
    assert "done in" not in run("--exp", tmp_path / "new", "--reuse", exp, "--stop-stage", 8)
