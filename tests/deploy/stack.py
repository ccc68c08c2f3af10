"""The compose file's services as local processes, with loopback in place of its network."""

import os
import re
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import yaml

from tests.cli.calling import COMMAND
from tests.deploy.promtool import DEPLOY, INSTALL
from tests.programs import need
from tools.broker import Broker, free_ports

ROOT = DEPLOY.parent
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
PROMETHEUS = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())


def copies(service):
    """What its image takes from the project: a file or folder, and a mode, for each path in it."""
    build = SERVICES[service]["build"]
    build = {"context": build} if isinstance(build, str) else build
    context = ROOT / build["context"]
    stages = (context / "Dockerfile").read_text().split("FROM ")[1:]
    (stage,) = [each for each in stages if each.split("\n")[0].endswith(build.get("target", ""))]
    found = re.findall(r"^COPY (?:--chmod=(\d+) )?(\S+) (\S+)$", stage, re.MULTILINE)
    return {target: (context / source, int(mode or "0", 8)) for mode, source, target in found}


class Stack:
    def __init__(self, folder, exits):
        self.folder, self._exits = folder, exits
        self._prometheus = need("prometheus", INSTALL)
        self.broker = exits.enter_context(Broker(folder / "kafka")).address
        port, *self.ports = free_ports(3)
        self.moment = ""
        self.address = f"127.0.0.1:{port}"
        self.http = exits.enter_context(httpx.Client(timeout=30, trust_env=False))

    def start_learners(self):
        for port in self.ports:
            self._start("learner", COMMAND, "--port", str(port), log=f"learner-{port}")

    def start_simulator(self, *more):
        return self._start("simulator", COMMAND, *more)

    def start_prometheus(self):
        """There is no DNS here to list the learners."""
        (job,) = PROMETHEUS["scrape_configs"]
        job = {name: value for name, value in job.items() if name != "dns_sd_configs"}
        job["static_configs"] = [{"targets": [f"127.0.0.1:{port}" for port in self.ports]}]
        config = PROMETHEUS | {
            "rule_files": [str(DEPLOY / "prometheus" / name) for name in PROMETHEUS["rule_files"]],
            "scrape_configs": [job],
        }
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = {
            "--config.file": self.folder / "prometheus.yml",
            "--storage.tsdb.path": self.folder / "samples",
            "--web.listen-address": self.address,
        }
        own = [f for f in SERVICES["prometheus"].get("command", []) if f.split("=")[0] not in flags]
        self._run(
            "prometheus", [self._prometheus, *own, *(f"{f}={v}" for f, v in flags.items())], {}
        )

    def ask(self, path, **parameters):
        """What Prometheus's API answers of `moment`, or None while it starts."""
        parameters["time"] = self.moment
        try:
            reply = self.http.get(f"http://{self.address}/api/v1/{path}", params=parameters)
        except httpx.ConnectError:
            return None
        assert reply.status_code in (200, 503), reply.text
        return reply.json()["data"] if reply.is_success else None

    def query(self, promql, *labels):
        """Each series' value, under its values of `labels`."""
        found = (self.ask("query", query=promql) or {"result": []})["result"]
        return {tuple(s["metric"][name] for name in labels): float(s["value"][1]) for s in found}

    def _start(self, service, program, *more, log=None):
        swaps = {"kafka:19092": self.broker, "0.0.0.0": "127.0.0.1"}
        swaps |= {target: str(source) for target, (source, _) in copies(service).items()}
        for volume, target in (each.split(":") for each in SERVICES[service].get("volumes", [])):
            swaps[target] = str(self.folder / volume)
            (self.folder / volume).mkdir(exist_ok=True)

        # So that every row of the dashboards has something to show.
        if given := swaps.get("/etc/headrace/pipeline.toml"):
            watching = '\n[tasks.odd]\nkind = "anomaly"\nfields = ["co2"]\n'
            if not (edited := self.folder / "pipeline.toml").exists():
                edited.write_text(Path(given).read_text() + watching)
            swaps["/etc/headrace/pipeline.toml"] = str(edited)

        def local(text):
            for old, new in swaps.items():
                text = text.replace(old, new)
            return text

        settings = SERVICES[service]
        variables = {name: local(str(v)) for name, v in settings.get("environment", {}).items()}
        return self._run(
            log or service, [*program, *map(local, settings["command"]), *more], variables
        )

    def _run(self, name, command, variables):
        log = self._exits.enter_context((self.folder / f"{name}.log").open("wb"))
        process = subprocess.Popen(
            command, cwd=ROOT, env=os.environ | variables, stdout=log, stderr=log
        )
        self._exits.callback(process.wait)
        self._exits.callback(process.kill)
        return process


@contextmanager
def running(folder):
    with ExitStack() as exits:
        try:
            yield Stack(folder, exits)
        except Exception as error:
            for log in folder.glob("*.log"):
                error.add_note(f"{log.name}:\n{log.read_text()[-2000:]}")
            raise
