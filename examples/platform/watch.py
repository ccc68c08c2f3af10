"""`watch.py PORT [EVENTS]` waits until a worker is ready and so many new events are answered.

It then prints each model's recent error.
"""

import sys
import time
from contextlib import suppress

import httpx

port, more = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 0
worker = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)


def wait_for(path, good=lambda answer: True):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if (answer := worker.get(path)).is_success and good(answer):
                return answer
        time.sleep(0.2)
    sys.exit(f"gave up waiting for {path} on port {port}")


wait_for("/readyz")
if more:
    shards = [shard for each in wait_for("/status").json()["workers"] for shard in each["shards"]]
    goal = wait_for("/scores").json()["events"] + sum(s["lag"]["events"] for s in shards) + more
    scores = wait_for("/scores", lambda answer: answer.json()["events"] >= goal).json()
    for task in scores["tasks"].values():
        for name, model in task["models"].items():
            marks = [mark for mark in ("shadow", "outdated") if model.get(mark)]
            marks += ["champion"] * (name == task["champion"])
            print(f"{name:15} {model['rolling']['mae']:.2f}", *marks)
