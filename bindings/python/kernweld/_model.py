"""Model files, whose format docs/networks.md gives."""

import gzip
import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, c_text

_PRODUCER, _VERSION, _CHECKSUM = "kernweld", "1", "crc32"
_SCALING = ("input.offset", "input.scale", "output.offset", "output.scale")
_NOTES_SIZE = 1 << 16


class Model(NamedTuple):
    layers: str
    input_shape: tuple[int, ...]
    precision: Any
    seed: int
    notes: str
    scaling: dict[str, NDArray[Any]]
    tensors: dict[str, NDArray[Any]]


def _checksum(metadata: dict[str, str], tensors: dict[str, NDArray[Any]]) -> str:
    total = 0
    for name in sorted(metadata.keys() - {_CHECKSUM}):
        total = zlib.crc32(metadata[name].encode(), total)
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].tobytes(), total)
    return str(total)


def encode(model: Model) -> bytes:
    from safetensors.numpy import save

    if len(c_text("notes", model.notes)) >= _NOTES_SIZE:
        raise Error(f"the notes must be under {_NOTES_SIZE} bytes")
    metadata = {
        "producer": _PRODUCER,
        "version": _VERSION,
        "layers": model.layers,
        "input_shape": json.dumps(model.input_shape),
        "precision": model.precision,
        "seed": str(model.seed),
        **{name: json.dumps(values.tolist()) for name, values in model.scaling.items()},
        **({"notes": model.notes} if model.notes else {}),
    }
    return bytes(save(model.tensors, metadata | {_CHECKSUM: _checksum(metadata, model.tensors)}))


def _decode(contents: bytes) -> Model:
    from safetensors import SafetensorError
    from safetensors.numpy import load

    try:
        tensors = load(contents)
    except (SafetensorError, KeyError) as error:  # the second, for a type that NumPy lacks
        raise Error(f"it is damaged, or not a safetensors file: {error}") from None
    # The package gives the metadata of a file, but not of bytes.
    header = json.loads(contents[8 : 8 + int.from_bytes(contents[:8], "little")])
    metadata = header.get("__metadata__") or {}
    if metadata.get("producer") != _PRODUCER:
        raise Error("it is a safetensors file, but not a Kernweld model")
    if (version := metadata.get("version")) != _VERSION:
        raise Error(f"its format is version {version}, and this release reads version {_VERSION}")
    if _CHECKSUM in metadata and metadata[_CHECKSUM] != _checksum(metadata, tensors):
        raise Error("it is damaged: its checksum does not match")
    try:
        return Model(
            metadata["layers"],
            tuple(json.loads(metadata["input_shape"])),
            metadata["precision"],
            int(metadata["seed"]),
            metadata.get("notes", ""),
            {name: np.array(json.loads(metadata[name]), np.float64) for name in _SCALING},
            tensors,
        )
    except (KeyError, TypeError, ValueError) as error:
        raise Error(f"its metadata is missing or damaged: {error}") from None


@contextmanager
def reading(source: str | os.PathLike[str] | bytes) -> Iterator[Model]:
    """Any failure within gets the file's name."""
    path = Path(source) if isinstance(source, (str, os.PathLike)) else None
    try:
        contents = path.read_bytes() if path else bytes(cast(bytes, source))
        # A header's length may start as gzip does, but a brace then follows it.
        is_gzip = contents.startswith(b"\x1f\x8b\x08") and contents[8:9] != b"{"
        yield _decode(gzip.decompress(contents) if is_gzip else contents)
    except (Error, OSError, EOFError, zlib.error) as error:
        raise Error(f"{path or 'the model'}: {error}") from None


def write_whole(path: str | os.PathLike[str], contents: bytes) -> None:
    """Keeps a symbolic link and the old file's permissions."""
    target = Path(path).resolve()
    draft = target.with_name(f".kernweld-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.write(gzip.compress(contents) if os.fspath(path).endswith(".gz") else contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise Error(f"{os.fspath(path)}: cannot write it: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
