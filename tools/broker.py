"""A real Apache Kafka on loopback, without Docker: `python -m tools.broker [PORT]`.

The version and settings are those of docker-compose.yml, and the class that turns them into a
configuration is the one that the image runs. Needs Java 17, and Maven for the first start.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import yaml

TOOLS = Path(__file__).parent
SERVICE = yaml.safe_load((TOOLS.parent / "docker-compose.yml").read_text())["services"]["kafka"]
VERSION = SERVICE["image"].partition(":")[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headrace"
JARS = CACHE / f"kafka-{VERSION}"
INSTALL = "sudo apt-get install default-jre-headless maven"
START_SECONDS = 120


def programs() -> list[str]:
    """What must be on the PATH."""
    return ["java"] if JARS.exists() else ["java", "mvn"]


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def download() -> None:
    print(f"Downloading Kafka {VERSION} to {JARS}", file=sys.stderr)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        maven = ["mvn", "--quiet", "--batch-mode", "--file", str(TOOLS / "pom.xml")]
        options = [f"-Dkafka.version={VERSION}", f"-DoutputDirectory={folder}/jars"]
        subprocess.run([*maven, *options, "dependency:copy-dependencies"], check=True)
        # Another process may have got there first.
        with suppress(OSError):
            Path(folder, "jars").rename(JARS)


class Server(ABC):
    """Runs for the length of a `with` block."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def kill(self) -> None: ...

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()


class Broker(Server):
    """One KRaft node whose data is in `folder`. It comes back on the same port after a stop.

    `settings` are more of the image's KAFKA_* variables. `warm` trades a slower start for a
    fully optimising JVM. `ports` are those for clients, other brokers and the controller.
    """

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        settings: Mapping[str, str] = {},
        warm: bool = False,
        ports: Sequence[int] = (),
    ) -> None:
        free, stack, controller = ports or free_ports(3)
        self.folder = folder
        self.port = port or free
        self.address = f"127.0.0.1:{self.port}"
        listeners = f"HOST://{self.address},STACK://127.0.0.1:{stack}"
        self.settings = {
            **SERVICE["environment"],
            "KAFKA_LISTENERS": f"{listeners},CONTROLLER://127.0.0.1:{controller}",
            "KAFKA_ADVERTISED_LISTENERS": listeners,
            "KAFKA_CONTROLLER_QUORUM_VOTERS": f"1@127.0.0.1:{controller}",
            "KAFKA_LOG_DIRS": str(folder / "data"),
            # Kafka's own retention, so that a backlog of any size is there to be read.
            "KAFKA_LOG_RETENTION_MS": str(7 * 24 * 3600 * 1000),
            "KAFKA_LOG_RETENTION_BYTES": "-1",
            # So that fault tests need not wait long for an eviction.
            "KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS": "1000",
            **settings,
        }
        self.java = [
            shutil.which("java") or "java",
            *self.settings["KAFKA_HEAP_OPTS"].split(),
            *([] if warm else ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]),
            *("-Dorg.slf4j.simpleLogger.showDateTime=true", "-cp", f"{JARS}/*"),
        ]
        self.log = folder / "broker.log"
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Returns once clients are served."""
        if not JARS.exists():
            download()
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log.open("wb") as log:
            if not (self.folder / "server.properties").exists():
                self._format()
            command = [*self.java, "kafka.Kafka", str(self.folder / "server.properties")]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while b"Kafka Server started" not in (said := self.log.read_bytes()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Kafka did not start:\n{said[-3000:].decode(errors='replace')}")
            time.sleep(0.1)

    def stop(self) -> None:
        """A clean shutdown."""
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def freeze(self) -> None:
        """Its connections stay open, and get no answer until `thaw`."""
        self._signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal(signal.SIGCONT)

    def _format(self) -> None:
        defaults = self.folder / "defaults"
        defaults.mkdir(exist_ok=True)
        folders = ["-D", str(defaults), "-M", str(defaults), "-F", str(self.folder)]
        command = [*self.java, "kafka.docker.KafkaDockerWrapper", "setup", *folders]
        done = subprocess.run(command, env=self.settings, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"Kafka refused its settings:\n{done.stdout}{done.stderr}")

    def _signal(self, how: signal.Signals) -> None:
        if self.process:
            self.process.send_signal(how)

    def _end(self, how: signal.Signals) -> None:
        self._signal(how)
        if self.process:
            self.process.wait()


class Cluster(Server):
    """Three nodes that keep three replicas of everything, and need two to accept a write.

    `nodes` has each `Broker` by its id. All are controllers too, so one at a time may be down.
    """

    def __init__(self, folder: Path, settings: Mapping[str, str] = {}) -> None:
        free = free_ports(9)
        ports = {node: free[node - 1 :: 3] for node in (1, 2, 3)}
        voters = ",".join(f"{node}@127.0.0.1:{own[2]}" for node, own in ports.items())
        common = {
            "KAFKA_CONTROLLER_QUORUM_VOTERS": voters,
            "KAFKA_DEFAULT_REPLICATION_FACTOR": "3",
            "KAFKA_MIN_INSYNC_REPLICAS": "2",
            "KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS": "3",
            "KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR": "3",
            "KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS": "3",
            "KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR": "3",
            "KAFKA_TRANSACTION_STATE_LOG_MIN_ISR": "2",
            "KAFKA_LOG_CLEANER_DEDUPE_BUFFER_SIZE": str(8 * 2**20),
            "KAFKA_HEAP_OPTS": "-Xms96m -Xmx384m",
            **settings,
        }
        self.nodes = {
            node: Broker(
                folder / f"node-{node}", settings=common | {"KAFKA_NODE_ID": str(node)}, ports=own
            )
            for node, own in ports.items()
        }
        self.address = ",".join(node.address for node in self.nodes.values())

    def start(self) -> None:
        if not JARS.exists():
            download()
        # No node serves clients before a second one is up.
        with ThreadPoolExecutor(len(self.nodes)) as pool:
            list(pool.map(Broker.start, self.nodes.values()))

    def kill(self) -> None:
        for node in self.nodes.values():
            node.kill()


def main() -> None:
    port = int(sys.argv[1]) if sys.argv[1:] else 9092
    if missing := [program for program in programs() if not shutil.which(program)]:
        sys.exit(f"Kafka needs {' and '.join(missing)}: {INSTALL}")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        cause = os.strerror(error.errno)
        sys.exit(f"Cannot listen on port {port} ({cause}); try `make broker PORT=9192`.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="headrace-kafka-") as folder,
        Broker(Path(folder), port) as broker,
    ):
        print(f"Kafka {VERSION} is on {broker.address}. Ctrl-C stops it and deletes its topics.")
        print(f"Its log is {broker.log}", flush=True)
        assert broker.process
        sys.exit(broker.process.wait())


if __name__ == "__main__":
    main()
