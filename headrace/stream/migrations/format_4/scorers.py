"""In format 4, the detectors that a pipeline names were in the shard's own pickle."""

import pickle
from typing import Any


def pickle_scorers_apart(state: dict[str, Any]) -> None:
    for task in state["anomalies"].values():
        if scorers := task["parts"].get("scorers"):
            task["parts"]["scorers"] = {"pickle": pickle.dumps(scorers, protocol=5)}
