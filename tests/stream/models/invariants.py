"""What must hold of a shard, whatever its features, models and kinds of task."""

import itertools
import random

from headrace.stream import snapshot
from headrace.stream.shard import Shard
from tests.shards import apply, preview, records


def check(pipeline, rows):
    """Batches, snapshots and previews change no output, and no model fails. Gives the shard."""
    stream, whole, cut = records(rows), Shard(pipeline), Shard(pipeline)
    expected, outputs = apply(whole, stream), []
    cuts = sorted(random.Random(0).sample(range(1, len(stream)), 8))
    for start, stop in itertools.pairwise([0, *cuts, len(stream)]):
        cut = snapshot.load(snapshot.dump(cut), pipeline)
        assert preview(cut, stream[start]) == expected[start]
        outputs += apply(cut, stream[start:stop])
    assert outputs == expected
    for name, task in whole.view().tasks.items():
        assert not any(model.errors for model in task.models.values())
        assert task.scores == cut.view().tasks[name].scores
    return whole
