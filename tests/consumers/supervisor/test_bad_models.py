"""`headrace run` as a process, with a user's model that hangs or kills it."""

import os
import signal
import time
from contextlib import contextmanager

import pytest
import tomli_w
from typer.testing import CliRunner

from headrace.cli.main import app
from headrace.consumers.supervisor.watch import LEARNING, REQUESTS, Strikes, Watch, shared_file
from headrace.stream.calls import Call
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.transport.kafka.connection import Connection
from tests.consumers.http.served import command
from tests.consumers.worker.rig import LEVEL, Rig
from tests.topics import eventually

BAD = """
import ctypes, os, pathlib, re, sys, time

class Bad:
    def __init__(self, on=13):
        self.on, self.total = on, 0.0

    def learn_one(self, x, y):
        if y == self.on:
            {}
        self.total += y

    def predict_one(self, x):
        return self.total

class Step(Bad):
    def learn_one(self, x):
        Bad.learn_one(self, x, x["a"])

    def transform_one(self, x):
        return {{"total": self.total}}
"""
CALL = Call("y", "mine", "stream", "k", None, ("events", 0, 2))


@pytest.fixture
def rig(broker, name, tmp_path):
    with Rig(Connection(broker, "confluent-kafka"), name, tmp_path) as made:
        yield made


@contextmanager
def running(rig, failure, *options, on=13, **tables):
    (rig.folder / "mine.py").write_text(BAD.format(failure))
    rig.edit({"level": LEVEL, "mine": {"type": "mine.py:Bad", "on": on}}, **tables)
    rig.create()
    (rig.folder / "pipeline.toml").write_text(tomli_w.dumps(rig.pipeline.to_dict()))
    # TOML puts the tables in another order, which is another version.
    rig.pipeline = Pipeline.load(rig.folder / "pipeline.toml")
    where = "--broker", rig.connection.broker, "--session-timeout", "6"
    with command(rig.folder, "run", "pipeline.toml", *where, *options) as both:
        yield both


def said(rig):
    return (rig.folder / "stderr").read_text()


def answered(rig, count):
    deadline = time.monotonic() + 240
    while len(rig.outputs()) < count:
        assert time.monotonic() < deadline, said(rig)
        time.sleep(0.5)


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ("ctypes.string_at(0)", "its worker was killed by signal 11"),
        long("sys.exit(0)", "its worker exited with code 0"),
        long("os.kill(os.getpid(), 9)", "its worker was killed by signal 9"),
        long("re.match('(a+)+b', 'a' * 99)", "it hung for 2 s"),
    ],
)
def test_a_model_that_fails_on_a_record_is_suspended_and_the_rest_goes_on(rig, failure, words):
    with running(rig, failure, "--model-timeout", "2") as (process, client):
        rig.labelled(8, 2, 13, 4)
        answered(rig, 4)
        reason = f"since {words} on the event at offset 2 of partition 0 of events"
        assert f"suspending tasks.y.models.mine, {reason}" in said(rig)
        [problem] = client.get("/status").json()["problems"]
        assert f"'mine' is suspended, {reason}" in problem
        process.terminate()
        assert process.wait(60) == 0
    # The model would end this process too, if the replay called it.
    assert rig.replayed() == rig.raw(rig.topics.predictions)
    assert [each["offset"] for each in rig.outputs()] == [0, 1, 2, 3]


@pytest.mark.long
def test_a_step_that_hangs_is_suspended_and_the_command_line_resumes_it(rig):
    tables = {"features": {"a": "number"}, "transform": {"steps": [{"type": "mine.py:Step"}]}}
    with running(rig, "time.sleep(999)", "--model-timeout", "2", **tables) as (_, client):
        rig.send([{"a": a, "y": 1} for a in (8, 2, 13, 4)])
        answered(rig, 4)
        [problem] = client.get("/status").json()["problems"]
        reason = "since it hung for 2 s on the event at offset 2 of partition 0 of events"
        assert f"mine.py:Step is suspended, {reason}" in problem
        resume = ["model", "resume", str(rig.folder / "pipeline.toml"), "mine.py:Step"]
        assert CliRunner().invoke(app, [*resume, "--broker", rig.connection.broker]).exit_code == 0
        eventually(lambda: not client.get("/status").json()["problems"])
    assert rig.replayed() == rig.raw(rig.topics.predictions)


@pytest.mark.long
def test_a_model_is_not_blamed_for_a_stop_or_a_kill_and_cannot_hold_up_sigterm(rig):
    mark = rig.folder / "pid"
    failure = f"pathlib.Path({str(mark)!r}).write_text(str(os.getpid())); time.sleep(999)"

    def stuck():
        pid = int(eventually(lambda: mark.exists() and mark.read_text()))
        mark.unlink()
        return pid

    with running(rig, failure, "--model-timeout", "15") as (process, _):
        rig.labelled(8, 13)
        os.kill(pid := stuck(), signal.SIGSTOP)
        time.sleep(17)
        os.kill(pid, signal.SIGCONT)
        time.sleep(1)
        os.kill(pid, signal.SIGKILL)
        stuck()
        process.terminate()
        assert process.wait(20) == 0
    assert "tasks.y.models.mine hangs (the event at offset 1 of" in said(rig)
    assert not rig.raw(rig.topics.commands)


@pytest.mark.long
def test_a_model_that_dies_on_the_trial_is_refused(rig):
    with running(rig, "os._exit(3)", on=1) as (process, _):
        assert process.wait(90) == 2
    assert "tasks.y.models.mine cannot be used: its worker exited with code 3" in said(rig)


def test_a_call_is_timed_only_while_it_is_the_same_one():
    with shared_file() as file:
        child, parent = Watch(file.fileno()), Watch(file.fileno())
    assert parent.look(1) == (None, 0)
    child.observer(LEARNING)(CALL)
    assert [parent.look(seconds)[1] for seconds in (1, 0.5, 0, 600)] == [0, 0.5, 0.5, 1.5]
    child.observer(LEARNING)(CALL)
    assert parent.look(1) == (CALL, 0)
    child.observer(LEARNING)(None)
    child.observer(REQUESTS)(asked := Call("y", "mine", "request", "k"))
    assert parent.look(1) == (asked, 0)


def test_a_kill_counts_only_when_it_comes_three_times_on_one_record():
    strikes = Strikes()
    others = [Call("y", "mine", "stream", "k", None, ("events", 1, n)) for n in range(5)]
    assert not any(strikes.convict(call, -signal.SIGKILL) for call in others)
    assert [strikes.convict(CALL, -signal.SIGKILL) for _ in range(3)] == [False, False, True]
    assert strikes.convict(CALL, -signal.SIGSEGV)
