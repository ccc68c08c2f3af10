"""What can be known of the compose stack without starting containers."""

import json
import subprocess
from pathlib import PurePosixPath

import pytest
import yaml

from tests.deploy.promtool import DEPLOY
from tests.deploy.stack import PROMETHEUS, ROOT, SERVICES, copies
from tests.programs import need


@pytest.fixture(scope="module")
def services():
    """As Compose itself reads them."""
    program = need("docker-compose", "micromamba install -c conda-forge docker-compose")
    command = [program, "config", "--format", "json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def in_project(service, path):
    """The file of the project that a container has at `path`."""
    (found,) = [
        source / PurePosixPath(path).relative_to(target)
        for target, (source, _) in copies(service).items()
        if PurePosixPath(path).is_relative_to(target)
    ]
    return found


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_containers_can_read_their_files_whatever_modes_the_clone_has(services):
    for name, service in services.items():
        assert {each["type"] for each in service.get("volumes", [])} <= {"volume"}
        for source, mode in copies(name).values() if "build" in service else ():
            needed = 0o005 if source.is_dir() else 0o004
            assert source.exists()
            assert mode & needed == needed
    as_user = (ROOT / "Dockerfile").read_text().partition("\nUSER ")[2]
    assert "--mount" not in as_user


def test_prometheus_looks_for_the_learners_where_they_listen(services):
    assert in_project("prometheus", "/etc/prometheus/prometheus.yml").is_file()
    (discovery,) = PROMETHEUS["scrape_configs"][0]["dns_sd_configs"]
    (learner,) = [services[name] for name in discovery["names"]]
    assert discovery["port"] in [port["target"] for port in learner["ports"]]
    assert "container_name" not in learner, "a named container cannot be scaled"


def test_grafana_is_given_prometheus_and_the_dashboards(services):
    provisioning = in_project("grafana", "/etc/grafana/provisioning")
    sources, boards = (
        yaml.safe_load(next((provisioning / folder).glob("*.yml")).read_text())
        for folder in ("datasources", "dashboards")
    )
    (port,) = services["prometheus"]["ports"]
    assert sources["datasources"][0]["url"] == f"http://prometheus:{port['target']}"
    folder = in_project("grafana", boards["providers"][0]["options"]["path"])
    assert folder == DEPLOY / "grafana" / "dashboards"
    home = SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert in_project("grafana", home).is_file()
