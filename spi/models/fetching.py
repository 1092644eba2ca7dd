"""Finding a pretrained encoder's files. This is the one download that training makes."""

from contextlib import suppress
from pathlib import Path

from spi.errors import InputError
from spi.files import checksum

# Weights as safetensors only, since a pickle can run code.
FILES = ["config.json", "model*.safetensors*", "tokenizer*", "special_tokens_map.json", "vocab.*", "merges.txt"]
FILES += ["sentencepiece.bpe.model", "spiece.model"]

REMEDY = (
    "Set encoder.name in params.yaml to a folder that has its config.json, model.safetensors and "
    "tokenizer.json, or to null to train without an encoder."
)


def fetch_encoder(name: str, root: Path) -> Path:
    """Return the folder that `name` is, or Hugging Face's copy of that model, which is downloaded once."""
    if (folder := root / Path(name).expanduser()).is_dir():
        if not _is_whole(folder):
            raise InputError(f"The folder {name} holds no encoder. {REMEDY}")
        return folder
    if name.startswith(("/", ".", "~")):
        raise InputError(f"There is no folder {name}. {REMEDY}")

    from huggingface_hub import logging, snapshot_download

    logging.set_verbosity_error()
    for offline in (True, False):
        # The hub's client raises its transport's errors as they are.
        with suppress(Exception):
            if _is_whole(
                folder := Path(snapshot_download(name, allow_patterns=FILES, local_files_only=offline))
            ):
                return folder
    raise InputError(
        f"The encoder {name} could not be fetched from Hugging Face. Try again later. Or: {REMEDY}"
    )


def encoder_origin(name: str, folder: Path) -> dict[str, str]:
    """Say which weights an encoder has: the SHA-256 of each of their files."""
    return {"name": name, "sha256": " ".join(map(checksum, sorted(folder.glob("model*.safetensors"))))}


def _is_whole(folder: Path) -> bool:
    return all(any(folder.glob(pattern)) for pattern in ("config.json", "model*.safetensors", "tokenizer*"))
