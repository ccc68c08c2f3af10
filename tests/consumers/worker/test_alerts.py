from headrace.stream import wire
from headrace.stream.records import Alert
from headrace.stream.shard import Shard
from tests.shards import apply, records
from tests.stream.anomaly.streams import readings, spoiled, watching


def test_an_episode_that_spans_a_crash_opens_once_and_closes_once(rig, crash):
    assert rig.topics.alerts not in rig.topics.own
    rig.edit(**watching().to_dict() | {"name": rig.name})
    rig.create()
    rows = spoiled(readings(600), "c", 400, 450, lambda *_: 9.0)
    rig.send(rows[:420])
    crash()
    rig.send(rows[420:])
    assert rig.run().status.digest_mismatches == 0

    alerts = rig.outputs(rig.topics.alerts)
    assert [(each["state"], each["key"]) for each in alerts] == [("open", "x"), ("closed", "x")]
    assert alerts[0]["offset"] == 400
    undisturbed = apply(Shard(rig.pipeline), records(rows))
    assert rig.raw(rig.topics.alerts) == wire.encode_all(e for e in undisturbed if type(e) is Alert)
    assert len(rig.outputs()) == 600
