import random

import numpy as np
import pytest

from headrace.stream import snapshot
from headrace.stream.errors import StateError
from headrace.stream.parts import Part
from headrace.stream.rowlog import RowLog
from tests.shards import apply, records, shard


@pytest.mark.parametrize("seed", range(10))
def test_it_holds_what_a_dict_holds(seed, monkeypatch):
    monkeypatch.setattr("headrace.stream.rowlog.UNPACKED", 4)
    monkeypatch.setattr("headrace.stream.rowlog.PART_ROWS", 16)
    monkeypatch.setattr("headrace.stream.parts.BLOCK_BYTES", 100)
    rng, log, plain, top = random.Random(seed), RowLog(), {}, 1
    for _ in range(150):
        new = sorted(rng.sample(range(top, top := top + rng.choice([20, 999])), rng.randint(1, 20)))
        plain |= {serial: [serial, rng.random()] for serial in new}
        texts = np.array([str(serial) for serial in new], object)
        log.append(
            new,
            {
                "x": np.array([plain[n] for n in new]),
                "text": texts,
                "none": np.empty((len(new), 0)),
            },
        )
        asked = [*rng.sample(sorted(plain), min(len(plain), 14)), 0, top]
        rng.shuffle(asked)
        rows, found = log.get(asked)
        assert found.tolist() == [serial in plain for serial in asked]
        assert rows["x"].tolist() == [plain[serial] for serial in asked if serial in plain]
        assert rows["text"].tolist() == [str(serial) for serial in asked if serial in plain]
        log.drop(gone := asked[: rng.randint(0, 16)])
        plain = {serial: row for serial, row in plain.items() if serial not in gone}
        assert log.serials().tolist() == list(plain)


def test_a_snapshot_has_new_parts_only_for_new_rows_and_checks_them():
    model = shard(features={"a": "number"}, input={"id": "id"}, labels={})
    events = [{"id": n, "a": n} for n in range(32_000)]
    apply(model, records(events[:24_000]))
    before = {part.name for part in snapshot.split(model)[1]}
    apply(model, records([*events[24_000:], {"id": 5, "y": 1}]))
    rest, parts = snapshot.split(model)
    assert len(before) == 6 and len({part.name for part in parts} - before) == 3
    assert snapshot.load(rest, model.pipeline, parts=parts).view().waiting == 31_999
    with pytest.raises(StateError, match="has changed"):
        snapshot.load(rest, model.pipeline, parts=[*parts[:-1], Part(parts[-1][:-1])])
