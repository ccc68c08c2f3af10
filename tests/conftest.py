import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from headrace.stream.transport.kafka.connection import CLIENTS, Connection
from tests.programs import need
from tools.broker import INSTALL, Broker, programs
from tools.registry import Registry
from tools.registry import programs as registry_programs

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def fail_a_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI may not skip. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_a_skip_in_ci((yield))


@pytest.fixture(scope="session")
def java():
    """For tests that start a broker of their own."""
    for program in programs():
        need(program, INSTALL)


@pytest.fixture(scope="session")
def broker(request, tmp_path_factory):
    """The address of a real Kafka that tests share: HEADRACE_TEST_BROKER, or a new one."""
    if address := os.environ.get("HEADRACE_TEST_BROKER"):
        yield address
        return
    request.getfixturevalue("java")
    with Broker(tmp_path_factory.mktemp("kafka")) as started:
        yield started.address


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    """The URL of a real schema registry that tests share: HEADRACE_TEST_REGISTRY, or a new one."""
    if url := os.environ.get("HEADRACE_TEST_REGISTRY"):
        yield url
        return
    for program in registry_programs():
        need(program, INSTALL)
    with Registry(tmp_path_factory.mktemp("registry")) as started:
        yield started.url


@pytest.fixture(params=CLIENTS)
def connection(request, broker):
    """Runs the test once with each client."""
    return Connection(broker, request.param)


@pytest.fixture
def default_connection(broker):
    return Connection(broker)


@pytest.fixture
def name():
    """A name for topics, groups and pipelines that no other test has."""
    return f"test-{uuid.uuid4().hex[:12]}"
