"""The kustomize base as kubectl builds it, and its pods as local processes."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack, suppress

import httpx
import pytest
import yaml

from tests.cli.calling import COMMAND, headrace
from tests.deploy.promtool import DEPLOY
from tests.programs import need
from tests.topics import eventually
from tools.broker import free_ports

FOLDER = DEPLOY / "kubernetes"
SECRETS = {"headrace": {"HEADRACE_TOKEN": "a-token-of-the-tests"}}


def build(folder):
    """Each kind's objects."""
    kubectl = need("kubectl", "micromamba install -c conda-forge kubernetes-client")
    done = subprocess.run([kubectl, "kustomize", folder], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    objects = list(yaml.safe_load_all(done.stdout))
    return {o["kind"]: [each for each in objects if each["kind"] == o["kind"]] for o in objects}


class Pod:
    """The deployment's template, with its maps and secrets looked up as a kubelet does."""

    def __init__(self, built):
        (deployment,) = built["Deployment"]
        self.replicas, template = deployment["spec"]["replicas"], deployment["spec"]["template"]
        self.labels, self.spec = template["metadata"]["labels"], template["spec"]
        (self.container,) = self.spec["containers"]
        maps = {each["metadata"]["name"]: each["data"] for each in built["ConfigMap"]}
        self.variables = {}
        for source in self.container["envFrom"]:
            ((kind, reference),) = source.items()
            self.variables |= (SECRETS if kind == "secretRef" else maps)[reference["name"]]
        for each in self.container["env"]:
            secret = each.get("valueFrom", {}).get("secretKeyRef")
            value = SECRETS[secret["name"]][secret["key"]] if secret else each["value"]
            self.variables[each["name"]] = value
        volumes = {each["name"]: maps[each["configMap"]["name"]] for each in self.spec["volumes"]}
        self.files = {
            f"{mount['mountPath']}/{name}": text
            for mount in self.container["volumeMounts"]
            for name, text in volumes[mount["name"]].items()
        }


def test_the_manuals_overlay_replaces_the_pipeline_and_everything_finds_the_pods(tmp_path):
    mine = shutil.copytree(FOLDER, tmp_path / "kubernetes") / "mine"
    mine.mkdir()
    manual = (DEPLOY.parent / "docs" / "kubernetes.md").read_text()
    overlay, scraping = re.findall("```yaml\n(.*?)```", manual, re.DOTALL)
    (mine / "kustomization.yaml").write_text(overlay)
    (mine / "pipeline.toml").write_text("mine")
    pod = Pod(built := build(mine))

    assert pod.files == {pod.container["args"][1]: "mine"}
    assert pod.variables["HEADRACE_BROKER"] == "kafka-bootstrap.kafka:9092"
    assert pod.container["image"] == "registry.example.com/headrace:1"
    (port,) = pod.container["ports"]
    (budget,), (monitor,) = built["PodDisruptionBudget"], built["PodMonitor"]
    for each in (budget, monitor):
        assert each["spec"]["selector"]["matchLabels"] == pod.labels
    assert pod.labels[monitor["spec"]["jobLabel"]] == "headrace"
    assert monitor["spec"]["podMetricsEndpoints"][0]["port"] == port["name"]
    services = {each["metadata"]["name"]: each["spec"] for each in built["Service"]}
    for service in services.values():
        assert service["selector"] == pod.labels
        assert service["ports"][0]["targetPort"] == port["name"]
    (discovery,) = yaml.safe_load(scraping)[0]["dns_sd_configs"]
    assert services[discovery["names"][0].split(".")[0]]["clusterIP"] == "None"
    assert discovery["port"] == port["containerPort"]


@pytest.fixture
def pods(broker, name, tmp_path):
    """The base's pod, and a process and a client for each of its replicas."""
    pod = Pod(build(FOLDER / "base"))
    local = {path: tmp_path / path.replace("/", "-") for path in pod.files}
    for path, text in pod.files.items():
        local[path].write_text(text.replace('"airco', f'"{name}'))
    command = [*COMMAND, *(local.get(each, each) for each in pod.container["args"])]
    assert pod.variables["HEADRACE_HOST"] == "0.0.0.0"
    swaps = {"HEADRACE_HOST": "127.0.0.1", "HEADRACE_BROKER": broker}
    with ExitStack() as exits:
        replicas = {}
        for port in free_ports(pod.replicas):
            variables = os.environ | pod.variables | swaps | {"HEADRACE_PORT": str(port)}
            process = exits.enter_context(subprocess.Popen(command, env=variables))
            exits.callback(process.kill)
            client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False)
            replicas[process] = exits.enter_context(client)
        yield pod, replicas


def test_the_pods_pass_their_probes_learn_together_and_stop_in_time(pods, broker, name):
    pod, replicas = pods

    def text(client, path):
        with suppress(httpx.ConnectError):
            return (reply := client.get(path)).is_success and reply.text

    def learned(client):
        metrics = text(client, "/metrics") or ""
        return [float(n) for n in re.findall(r"^headrace_events_total\S+ (.+)", metrics, re.M)]

    for client in replicas.values():
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            path = pod.container[probe]["httpGet"]["path"]
            eventually(lambda client=client, path=path: text(client, path), 120)
    options = "--broker", broker, "--topic", f"{name}.readings", "--events", 100
    assert headrace("simulate", *options).code == 0
    eventually(lambda: list(map(learned, replicas.values())) == [[50], [50]], 120)

    token = {"authorization": f"Bearer {pod.variables['HEADRACE_TOKEN']}"}
    for process, client in replicas.items():
        assert client.get("/scores").status_code == 401
        assert client.get("/scores", headers=token).status_code == 200
        process.terminate()
        assert process.wait(pod.spec["terminationGracePeriodSeconds"]) == 0
