import json
import random
import re
import runpy
import time
import tomllib

import httpx
import numpy as np
from sklearn.metrics import roc_auc_score

from tests.guides.guide import ROOT, Guide
from tests.topics import eventually, read_topic


def frauds():
    """By id, the truth that the made-up payments were drawn with."""
    script = runpy.run_path(ROOT / "examples/fraud/payments.py")
    made = sorted(script["payments"](random.Random(0)), key=lambda each: each[0]["time"])
    return {f"p{n}": fraud for n, (_, fraud) in enumerate(made)}


def predicted(url):
    time.sleep(0.5)
    return httpx.get(f"{url}/scores", timeout=60).json().get("events")


def test_frauds_are_flagged_by_cost_and_one_is_explained(
    default_connection, broker, registry, name, tmp_path, monkeypatch
):
    monkeypatch.setenv("HEADRACE_BROKER", broker)
    monkeypatch.setenv("HEADRACE_REGISTRY", registry)
    truth = frauds()
    replacements = {"bank.": f"{name}.bank.", "card-fraud": name, "--port 8000": "--port 0"}
    with Guide("fraud", tmp_path, replacements) as guide:
        guide.follow("1. Make some payments")
        guide.follow("2. Write the pipeline")
        draft = tomllib.loads((tmp_path / "draft.toml").read_text())
        assert draft["labels"]["default"] == {"fraud": False}
        assert (draft["features"]["merchant"], draft["features"]["memo"]) == ("id", "text")

        guide.follow("3. Run it")
        url = eventually(lambda: re.search(r"serving (\S+)", guide.log(1)), 120)[1]
        eventually(lambda: predicted(url) == len(truth), 240)
        *_, replayed = guide.follow("4. See what it saves")
        [explained] = guide.follow("5. Explain one decision")

    served, blind = re.search(r"Cost (\S+) an event, against (\S+) for", replayed).groups()
    assert float(served) < 0.75 * float(blind)

    sent = [json.loads(r.value) for r in read_topic(default_connection, f"{name}.predictions")]
    answers = {e["id"]: e["tasks"]["fraud"] for e in sent if e["time"] > "2024-03-15"}
    y = np.array([truth[id_] for id_ in answers])
    p = np.array([each["probabilities"]["true"] for each in answers.values()])
    flagged = np.array([each["prediction"] for each in answers.values()])

    def cost(flags):
        return 5 * (flags & ~y).sum() + 100 * (~flags & y).sum()

    assert len(y) > 5000 and (flagged == (p >= 5 / 105)).all()
    assert cost(flagged) < 0.9 * cost(p >= 0.5) and cost(flagged) < 0.6 * cost(p > 1)
    assert roc_auc_score(y, p) > 0.88 and 0.7 < p.mean() / y.mean() < 1.4

    assert truth["p9297"] and explained.startswith("fraud: true")
    assert f"{answers['p9297']['probabilities']['true']:.4f}  the probability of true" in explained
