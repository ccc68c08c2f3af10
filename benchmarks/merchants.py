"""What ids, text and aggregates are worth on made-up payments, as the merchants grow in number.

python -m benchmarks.merchants [--events 40000]
"""

import argparse
import time
from typing import Any

from benchmarks.payments import payments
from headrace.stream.events.decoder import Decoder
from headrace.stream.metrics.scores import Scores
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import Shard

BY_CARD = {"by": "card", "over": "10m"}
FEATURES: dict[str, dict[str, Any]] = {
    "category": {"merchant": "category"},
    "id": {"merchant": "id"},
    "id, text and aggregates": {
        "merchant": "id",
        "memo": "text",
        "burst": {"aggregate": "count"} | BY_CARD,
        "pause": {"aggregate": "since_last"} | BY_CARD,
    },
}
MODELS = {
    "knn": {"type": "knn", "k": 25},
    "tree": {"type": "hoeffding_tree", "delta": 0.01, "tau": 0.2},
    "logistic": {"type": "logistic"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=40_000)
    events = parser.parse_args().events
    print("merchants, features: AUC of each model")
    for merchants in (100, 1000, 5000):
        rows = payments(events, merchants).astype({"time": str}).to_dict("records")
        records = [Record(row, offset=i) for i, row in enumerate(rows)]
        for name, features in FEATURES.items():
            pipeline = Pipeline.from_dict(
                {
                    "name": "payments",
                    "input": {"time": "time"},
                    "features": {"amount": "number"} | features,
                    "tasks": {"fraud": {"kind": "classification", "models": MODELS}},
                }
            )
            shard, start = Shard(pipeline), time.process_time()
            shard.apply(Decoder(pipeline).decode(records))
            cost = (time.process_time() - start) / events * 1e6
            scores = Scores([shard.view().tasks["fraud"].scores]).overall
            found = [f"{model} {scores[model].metrics()['roc_auc']:.3f}" for model in MODELS]
            print(f"{merchants}, {name}: {', '.join(found)}; {cost:.0f} µs of CPU an event")


if __name__ == "__main__":
    main()
