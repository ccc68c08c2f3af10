"""Compiling a Protobuf schema, which a registry gives as text, with Google's protoc."""

import base64
import re
import subprocess
import sys
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.type import date_pb2

from headrace.stream.schemas.schema import Schema
from headrace.stream.transport.kafka.errors import TryAgain

ROOT = "headrace-root.proto"
TIMEOUT = 60
# One about the schema, or one from protoc's own log.
_WARNING = re.compile(r": warning: |^WARNING: |^W\d{4} ")


def compiled(schema: Schema) -> bytes:
    """A FileDescriptorSet that ends with the schema's own file. Raises `ValueError`."""
    texts = {each.name: each.schema.text for each in schema.imports()} | {ROOT: schema.text}
    try:
        with TemporaryDirectory(prefix="headrace-protoc-") as folder:
            return _compile(texts, Path(folder))
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TryAgain(f"cannot compile a Protobuf schema in a temporary folder: {error}") from None


def _compile(texts: dict[str, str], folder: Path) -> bytes:
    given = FileDescriptorSet()
    (folder / "text").mkdir()
    for name, text in texts.items():
        if PurePosixPath(name).is_absolute() or ".." in name or "\\" in name or ":" in name:
            raise ValueError(f"it imports {name!r}, which is not a relative path")
        if name.startswith("google/protobuf/"):
            continue
        if descriptor := _serialized(text):
            descriptor.name = name
            given.file.append(descriptor)
        else:
            (path := folder / "text" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    (folder / "given").write_bytes(given.SerializeToString())
    command = [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=text"]
    command += [f"--proto_path={name}={path}" for name, path in _built_in().items()]
    command += ["--descriptor_set_in=given", "--descriptor_set_out=out", "--include_imports", ROOT]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=TIMEOUT)
    if done.returncode < 0:
        raise OSError(f"protoc was ended by signal {-done.returncode}")
    if done.returncode:
        said = done.stderr.decode(errors="replace").splitlines()
        errors = [line.removeprefix("text/") for line in said if not _WARNING.search(line)]
        raise ValueError(" ".join(errors[:3]).replace(f"{ROOT}:", "line "))
    return (folder / "out").read_bytes()


def _built_in() -> dict[str, Path]:
    """What a schema may import with no reference, besides google/protobuf."""
    return {
        "confluent": Path(__file__).with_name("confluent"),
        "google/type": Path(date_pb2.__file__).parent,
    }


def _serialized(text: str) -> FileDescriptorProto | None:
    """Some clients register a compiled file in Base64, and some registries give that back."""
    try:
        return FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
    except ValueError:
        return None
