"""Find LibriSpeech on disk, or download it, and list its chapters."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from downloading import download, unpack
from librispeech_protocol import PIECES_PER_CHAPTER, Chapter

from vcsvm.errors import UserError
from vcsvm.io.audio import audio_info
from vcsvm.io.text import read_lines

_MINI = ("train-clean-5", "dev-clean-2")  # Mini LibriSpeech is OpenSLR 31; the rest is OpenSLR 12.


def fetch(subsets: Sequence[str], url: str, folder: Path) -> Path:
    """Download the subsets that `folder` lacks. Each appears there only when it is whole."""
    corpus = folder / "LibriSpeech"
    for subset in subsets:
        if (corpus / subset).is_dir():
            continue
        resource = "31" if subset in _MINI else "12"
        sums, archive = folder / f"md5sum.{resource}.txt", folder / f"{subset}.tar.gz"
        download(f"{url}/{resource}/md5sum.txt", sums)
        md5 = next((line.split()[0] for _, line in read_lines(sums) if line.split()[-1] == archive.name), None)
        download(f"{url}/{resource}/{archive.name}", archive, md5)
        unpack(archive, folder / "unpacking")
        corpus.mkdir(exist_ok=True)
        for table in (folder / "unpacking" / "LibriSpeech").glob("*.TXT"):
            if subset not in _MINI or not (corpus / table.name).exists():
                table.replace(corpus / table.name)
        (folder / "unpacking" / "LibriSpeech" / subset).rename(corpus / subset)
        shutil.rmtree(folder / "unpacking")
        archive.unlink()
    return corpus


def locate(given: Path, subsets: Sequence[str]) -> Path:
    """The folder that holds the subsets: `given`, or LibriSpeech inside it."""
    corpus = given / "LibriSpeech" if (given / "LibriSpeech").is_dir() else given
    if lost := [name for name in (*subsets, "SPEAKERS.TXT") if not (corpus / name).exists()]:
        raise UserError(f"--corpus: {corpus} lacks {', '.join(lost)}")
    return corpus


def audio_files(corpus: Path, subset: str) -> list[Path]:
    files = sorted((corpus / subset).glob("[0-9]*/[0-9]*/[0-9]*.flac"))
    if not files:
        raise UserError(f"{corpus / subset} holds no SPEAKER/CHAPTER/*.flac")
    return files


def read_chapters(corpus: Path, subsets: Sequence[str], seconds: float) -> list[Chapter]:
    """The chapters that are long enough for at least one utterance."""
    rows = [line.split("|") for _, line in read_lines(corpus / "SPEAKERS.TXT") if not line.startswith(";")]
    sex = {row[0].strip(): row[1].strip().lower() for row in rows if len(row) > 1}
    chapters = []
    for subset in subsets:
        files: dict[Path, list[str]] = {}
        for path in audio_files(corpus, subset):
            files.setdefault(path.parent, []).append(str(path))
        for folder, paths in files.items():
            speaker = folder.parent.name
            if speaker not in sex:
                raise UserError(f"{corpus / 'SPEAKERS.TXT'} lacks speaker {speaker}")
            total, used = 0.0, 0
            while used < len(paths) and total < PIECES_PER_CHAPTER * seconds + 1:
                total += audio_info(paths[used], "").seconds
                used += 1
            if pieces := min(PIECES_PER_CHAPTER, int((total + 1e-6) / seconds)):
                chapters.append(Chapter(subset, speaker, sex[speaker], folder.name, tuple(paths[:used]), pieces))
    return sorted(chapters, key=lambda chapter: (int(chapter.speaker), int(chapter.name)))
