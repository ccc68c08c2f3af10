"""A real schema registry on loopback, without Docker: `python -m tools.registry [PORT]`.

It is Apicurio's, which speaks Confluent's API and keeps its schemas in memory. Needs Java 17, and
Maven for the first start.
"""

import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import httpx

from tools.broker import CACHE, INSTALL, START_SECONDS, free_ports

VERSION = "2.3.1.Final"
JARS = CACHE / f"apicurio-{VERSION}"


def programs() -> list[str]:
    """What must be on the PATH."""
    return ["java"] if JARS.exists() else ["java", "mvn"]


def download() -> None:
    print(f"Downloading Apicurio Registry {VERSION} to {JARS}", file=sys.stderr)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
        maven = ["mvn", "--quiet", "--batch-mode", artifact, f"-DoutputDirectory={folder}"]
        subprocess.run([*maven, "dependency:copy"], check=True, cwd=folder)
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(f"{folder}/jars")
        # Another process may have got there first.
        with suppress(OSError):
            Path(folder, "jars").rename(JARS)


class Registry:
    """A context manager. Its log is in `folder`, and `url` is what `--registry` takes."""

    def __init__(self, folder: Path, port: int = 0) -> None:
        self.port = port or free_ports(1)[0]
        self.url = f"http://127.0.0.1:{self.port}/apis/ccompat/v6"
        self.log = folder / "registry.log"

    def __enter__(self) -> Self:
        if not JARS.exists():
            download()
        command = [
            *("java", "-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
            *("-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={self.port}"),
            *("-Dquarkus.oidc.tenant-enabled=false", "-jar", str(next(JARS.glob("*runner.jar")))),
        ]
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.log.parent)
        try:
            self._await()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.process.kill()
        self.process.wait()

    def _await(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client() as client:
            while self.process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if client.get(f"{self.url}/subjects").is_success:
                        return
                time.sleep(0.2)
        said = self.log.read_text(errors="replace")[-3000:]
        raise RuntimeError(f"The registry did not start:\n{said}")


def main() -> None:
    if missing := [program for program in programs() if not shutil.which(program)]:
        sys.exit(f"The registry needs {' and '.join(missing)}: {INSTALL}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="headrace-registry-") as folder,
        Registry(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 8081) as registry,
    ):
        print(f"The registry is at {registry.url}. Ctrl-C stops it and deletes its schemas.")
        print(f"Its log is {registry.log}", flush=True)
        sys.exit(registry.process.wait())


if __name__ == "__main__":
    main()
