"""Find a network's ONNX file, on disk or on Hugging Face."""

import hashlib
import importlib
import shlex
import sys
from pathlib import Path
from types import ModuleType

from vcsvm.conf.options import HUB
from vcsvm.errors import UserError
from vcsvm.systems.neural import Neural


def install_command() -> str:
    """The command that installs the extra `neural` for this interpreter."""
    return shlex.join([sys.executable, "-m", "pip", "install", "--upgrade", "onnxruntime", "huggingface_hub"])


def optional_package(name: str) -> ModuleType:
    """Import a package of the extra `neural`."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        cure = f"run {install_command()}"
        raise UserError(f"the system neural needs the package {name}, which is optional; {cure}") from error


def _from_hub(name: str) -> Path:
    """A file that was downloaded once is used from then on, so a new upload cannot change an experiment."""
    parts = name.removeprefix(HUB).split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise UserError(f"{name}: expected {HUB}OWNER/NAME/FILE, such as {HUB}someone/speaker-model/model.onnx")
    hub, repository, file = optional_package("huggingface_hub"), "/".join(parts[:2]), parts[2]
    try:
        cached = hub.try_to_load_from_cache(repository, file)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(repository, file))
    except Exception as error:  # Its errors have no common class, as some are those of its HTTP library.
        cause = " ".join(str(error).split())
        raise UserError(f"{name}: cannot be downloaded; check the name, or name a copy on disk. ({cause})") from error


def model_name(options: Neural, root: str) -> str:
    """The --model of neural.conf, as `model_file` takes it. A relative path starts at `root`."""
    if options.model is None:
        raise UserError("the system neural needs a network; give --set neural.model=FILE.onnx, as docs/neural.md says")
    return str(options.model if str(options.model).startswith(HUB) else root / options.model)


def model_file(name: str) -> Path:
    """`name` is an absolute path, or hf:OWNER/NAME/FILE."""
    if name.startswith(HUB):
        return _from_hub(name)
    if not Path(name).is_file():
        lack = "is a folder" if Path(name).is_dir() else "no such file"
        raise UserError(f"{name}: {lack}; expected the ONNX file of a speaker embedding network")
    return Path(name)


def model_checksum(file: Path) -> str:
    """A network counts by its contents, so its file may be moved or renamed."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
