"""Trials that contradict the data, sets that overlap, and models and ids as other toolkits have them."""

import shutil

import kaldiio
import numpy as np
import pytest
from helpers import all_scores, assert_same_scores, call, lines, put, results, speaker_vectors, table, write_vector_dir


def trials_of(case, name="dev"):
    return [line.split() for line in lines(case.data / name / "trials")]


def write_trials(case, trials, name="dev"):
    put(case.data / name / "trials", map(" ".join, trials))


def relabel(case, chosen, label):
    write_trials(case, ((m, t, label if chosen(m, t) else y) for m, t, y in trials_of(case)))


def refusal(case):
    said = case.run("--stop-stage", 1, ok=False)
    return said[said.index("error:") :]


def test_a_test_in_its_own_enrolment(vectors):
    write_trials(vectors, [*trials_of(vectors), ("dev03-0", "dev03-0", "target")])
    assert "1 trials test a model on its own enrolment, the first being dev03-0 dev03-0" in refusal(vectors)
    entries = table(vectors.data / "dev/vector.scp")
    put(vectors.data / "dev/vector.scp", (f"{u} {entries['dev02-0' if u == 'dev02-4' else u]}" for u in entries))
    put(vectors.data / "dev/utt2uniq", ["dev01-3 dev01-0"])
    assert "3 trials test a model on its own enrolment, the first being dev01-0 dev01-3" in refusal(vectors)


def test_labels_that_contradict_utt2spk(vectors):
    relabel(vectors, lambda m, t: m[:5] == t[:5] and t[-1] == "2", "nontarget")
    relabel(vectors, lambda m, t: (m, t) == ("dev04-0", "dev05-1"), "target")
    said = refusal(vectors)
    assert "8 trials are non-targets but join one speaker of utt2spk, the first being dev00-0 dev00-2" in said
    assert "1 trials are targets but join two speakers" in said and "--dev.as-is=true" in said


@pytest.mark.parametrize("labelled", [True, False])
def test_wrong_labels_that_are_kept_are_counted_and_merge_no_speakers(vectors, labelled):
    relabel(vectors, lambda m, t: int(t[3:5]) == int(m[3:5]) + 1 and t[-1] == "4", "target")
    if not labelled:
        (vectors.data / "dev/utt2spk").unlink()
    words = "7 trials are targets but join two speakers" if labelled else "yet target trials link their two sides"
    assert words in refusal(vectors)
    vectors.set(sets="--dev.as-is=true")
    assert words in vectors.run()
    row = results(vectors.exp).query("set == 'dev' and method == 'none'").iloc[0]
    assert float(row.eer_high) - float(row.eer_low) > 5


def test_each_utterance_its_own_speaker_contradicts_nothing_but_inverted_labels_show(vectors):
    put(vectors.data / "dev/utt2spk", (f"{u} {u}" for u in vectors.vectors["dev"]))
    vectors.run("--stop-stage", 1)
    write_trials(vectors, ((m, t, "0" if y == "target" else "1") for m, t, y in trials_of(vectors)))
    vectors.set(sets="--dev.as-is=true")
    assert "are the labels inverted?" in vectors.run(ok=False)


@pytest.mark.parametrize("how", ["entry", "values", "utt2uniq"])
def test_a_recording_of_the_trials_in_train_under_another_id(vectors, tmp_path, how):
    train, dev = vectors.data / "train", vectors.vectors["dev"]
    write_vector_dir(
        tmp_path / "more", [dev["dev02-3"] + (how == "utt2uniq"), dev["dev02-4"] + 1], {"x": "s", "y": "s"}
    )
    more = table(tmp_path / "more/vector.scp") | (
        {"x": table(vectors.data / "dev/vector.scp")["dev02-3"]} if how == "entry" else {}
    )
    put(train / "vector.scp", [*lines(train / "vector.scp"), *map(" ".join, more.items())])
    put(train / "utt2spk", [*lines(train / "utt2spk"), "x s", "y s"])
    if how == "utt2uniq":
        put(train / "utt2uniq", ["x dev02-3"])
    assert "x (as dev02-3); utils/remove_trial_speakers.py" in refusal(vectors)
    call("utils/remove_trial_speakers.py", train, vectors.data / "dev", tmp_path / "rest")
    assert table(tmp_path / "rest/utt2spk").keys() == vectors.vectors["train"].keys()


def test_a_copy_or_a_part_of_a_trials_audio_in_train(audio, tmp_path):
    train, dev = table(audio.data / "train/wav.scp"), table(audio.data / "dev/wav.scp")
    train["sim0000-00"], train["sim0000-01"] = shutil.copy(dev["sim0014-02"], tmp_path / "a.wav"), dev["sim0015-02"]
    put(audio.data / "train/wav.scp", (f"{u} {entry}" for u, entry in train.items()))
    put(audio.data / "train/segments", (f"{u} {u} 1 3" for u in train))
    assert "sim0000-00 (as sim0014-02), sim0000-01 (as sim0015-02);" in refusal(audio)


def test_eval_as_a_copy_of_dev(vectors):
    renamed = {f"x{u}": f"x{u[:5]}" for u in vectors.vectors["dev"]}
    write_vector_dir(vectors.data / "eval", vectors.vectors["dev"].values(), renamed)
    write_trials(vectors, ((f"x{m}", f"x{t}", y) for m, t, y in trials_of(vectors)), "eval")
    assert "32 of its 32 tests are recordings of dev" in refusal(vectors)
    vectors.set(sets="--eval.dir=dev")
    assert "256 of its 256 trials are trials of dev" in refusal(vectors)


def test_speed_perturbed_copies_stay_in_one_set_and_never_meet(vectors, tmp_path):
    originals = {f"s{n // 4:02d}-{n % 4}": v for n, v in enumerate(speaker_vectors(30, 4, 16)[0])}
    source = {prefix + name: name for prefix in ("", "sp0.9-", "a-") for name in originals}
    copies = [originals[name] + n / 100 for n, name in enumerate(source.values())]
    write_vector_dir(tmp_path / "all", copies, {copy: copy[:-2] for copy in source})
    put(tmp_path / "all/utt2uniq", map(" ".join, source.items()))
    shutil.rmtree(vectors.data)
    call("utils/split_data_dir.py", tmp_path / "all", vectors.data)
    people = [{source[u][:3] for u in table(vectors.data / name / "utt2spk")} for name in ("train", "dev", "eval")]
    assert [len(part) for part in people] == [18, 6, 6] and len(set.union(*people)) == 30
    for model, test, label in trials_of(vectors):
        assert source[model] != source[test] and (source[model][:3] == source[test][:3]) == (label == "target")
    vectors.run("--stop-stage", 1)


def test_models_as_rows_as_speakers_and_as_mean_vectors(vectors):
    dev, folder = vectors.vectors["dev"], vectors.data / "dev"
    vectors.set(sets="--eval=", sweep="--methods=none")
    tests, models = [u for u in dev if u[-1] > "1"], {f"m{n}": [f"dev0{n}-0", f"dev0{n}-1"] for n in range(8)}
    write_trials(vectors, ((m, t, "non" * (m[1] != t[4]) + "target") for m in models for t in tests))

    def scores():
        vectors.run("--stop-stage", 7)
        return all_scores(vectors.exp)

    put(folder / "model2utt", (f"{model} {' '.join(own)}" for model, own in models.items()))
    expected = scores()
    put(folder / "model2utt", (f"{model} {own[n]}" for n in (0, 1) for model, own in models.items()))
    assert_same_scores(scores(), expected)
    (folder / "model2utt").unlink()
    put(folder / "utt2spk", (f"{u} {u[:5] if u in tests else 'm' + u[4]}" for u in dev))
    assert_same_scores(scores(), expected)

    means = {model: (dev[own[0]] + dev[own[1]]) / 2 for model, own in models.items()}
    write_vector_dir(folder, (dev | means).values(), {u: u for u in dev | means})
    expected = scores()
    for speaker in (lambda u: u[:5], lambda u: "m" + u[4]):
        put(folder / "utt2spk", (f"{u} {speaker(u)}" for u in dev))
        assert_same_scores(scores(), expected)


def test_arks_without_an_scp(vectors):
    vectors.run("--stop-stage", 7)
    expected = all_scores(vectors.exp)
    for name, part in vectors.vectors.items():
        (vectors.data / name / "vector.scp").unlink(), (vectors.data / name / "v.ark").unlink()
        for n in (0, 1):
            kaldiio.save_ark(str(vectors.data / name / f"xvector.{n}.ark"), dict([*part.items()][n::2]), text=bool(n))
    vectors.run("--stop-stage", 7)
    assert_same_scores(all_scores(vectors.exp), expected)


MISSPELT = {
    "swapped": (lambda m, t: (t, m[:5]), "two columns of ids are swapped"),
    "suffix": (lambda m, t: (m[:5], f"{t}.wav"), "differ only by a suffix, as dev00-1.wav and dev00-1"),
    "separator": (lambda m, t: (m[:5], t.replace("-", "/")), "differ only by their separators"),
    "folder": (lambda m, t: (m[:5], f"wav/{t}"), "dev00-1 is of wav/dev00-1"),
    "not in model2utt": (lambda m, t: (m, t), "enrol them in model2utt"),
}


@pytest.mark.parametrize("name", MISSPELT)
def test_ids_that_match_no_data(vectors, name):
    spelling, words = MISSPELT[name]
    put(vectors.data / "dev/model2utt", (f"dev0{n} dev0{n}-0" for n in range(8)))
    write_trials(vectors, ((*spelling(m, t), y) for m, t, y in trials_of(vectors)))
    assert words in (said := refusal(vectors)) and "remove" not in said


def test_tables_that_spell_their_ids_differently_lose_nothing(vectors):
    entries = table(vectors.data / "train/vector.scp")
    put(vectors.data / "train/vector.scp", (f"{u}{'.wav' * (u > 'train10')} {entry}" for u, entry in entries.items()))
    assert "differ only by a suffix" in (said := refusal(vectors)) and "fix_data_dir" not in said
    assert "nothing was changed" in call("utils/fix_data_dir.py", vectors.data / "train", ok=False)


def test_trials_that_are_a_folder(vectors):
    (vectors.data / "dev/trials").rename(vectors.data / "list")
    put(vectors.data / "dev/trials/core.lst", lines(vectors.data / "list"))
    assert "holds core.lst; name one list with --dev.trials" in refusal(vectors)


def test_features_in_which_the_vad_finds_nothing(vectors):
    for name, part in vectors.vectors.items():
        (vectors.data / name / "vector.scp").unlink()
        features = {u: np.random.default_rng([*u.encode()]).normal(size=(50, 4)) for u in part}
        kaldiio.save_ark(str(vectors.data / name / "f.ark"), features, scp=str(vectors.data / name / "feats.scp"))
    said = vectors.run(ok=False)
    assert "no speech in any utterance of train" in said and "must be the log energy" in said and "lower" not in said


def test_a_tiny_c_keeps_the_digits_of_the_scores(vectors):
    vectors.set(svm="--c=1e-7", sweep="--methods=none")
    vectors.run("--stop-stage", 7)
    assert len(set(all_scores(vectors.exp).values())) == 256


def test_an_enrolment_directory_that_holds_a_test_is_found_after_stage_1_too(vectors):
    dev = vectors.vectors["dev"]
    enrolled = {u: u[:5] for u in dev if u.endswith("-0")}
    write_vector_dir(vectors.data / "dev_enroll", [dev[u] for u in enrolled], enrolled)
    vectors.set(sets="--eval=", sweep="--methods=none")
    write_trials(vectors, ((m[:5], t, y) for m, t, y in trials_of(vectors)))
    vectors.run("--stop-stage", 6)
    write_trials(vectors, [*trials_of(vectors), ("dev03", "dev03-0", "target")])
    assert "1 trials test a model on its own enrolment" in vectors.run("--stage", 7, ok=False)


def test_mean_vectors_in_an_scp_that_serves_all_sets(vectors, tmp_path):
    dev = vectors.vectors["dev"]
    vectors.set(sets="--eval=", sweep="--methods=none")
    vectors.run("--stop-stage", 7)
    expected = {(*key[:3], "m" + key[3], key[4]): score for key, score in all_scores(vectors.exp).items()}
    pool = vectors.vectors["train"] | dev | {f"m{u}": dev[u] for u in dev if u.endswith("-0")}
    write_vector_dir(tmp_path / "pool", pool.values(), {u: u for u in pool})
    write_trials(vectors, (("m" + m, t, y) for m, t, y in trials_of(vectors)))
    vectors.set(sets=f"--eval= --dev.scp={tmp_path}/pool/vector.scp", sweep="--methods=none")
    vectors.run("--stop-stage", 7)
    assert_same_scores(all_scores(vectors.exp), expected)


def test_data_that_fails_is_not_remembered_at_any_stage(vectors, tmp_path):
    vectors.run("--stop-stage", 6)
    bad, remembered = shutil.copytree(vectors.data, tmp_path / "bad"), lines(vectors.exp / "experiment.json")
    put(bad / "dev/trials", ["dev00-0 nobody target", "dev00-0 dev01-1 nontarget"])
    vectors.run("--data", bad, "--stop-stage", 0)
    assert "nobody" in vectors.run("--data", bad, "--stage", 7, ok=False)
    assert lines(vectors.exp / "experiment.json") == remembered
