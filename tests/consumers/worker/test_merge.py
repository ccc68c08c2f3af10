from hypothesis import given
from hypothesis import strategies as st

from headrace.consumers.worker.merge import Queue, merge
from headrace.stream.records import Record


def queue(source, times, stamps=None):
    made = Queue(0, lambda records: [record.value["time"] for record in records])
    for offset, time in enumerate(times):
        made.add(
            [Record({"time": time}, source, offset=offset, timestamp=stamps and stamps[offset])]
        )
    return made


def letters(*queues):
    """The sources of all that can be taken now, in order."""
    taken = merge(queues, 10)
    return "".join(record.source[0] for record in taken) + (letters(*queues) if taken else "")


sorted_times = st.lists(st.integers(0, 30)).map(sorted)


@given(sorted_times, sorted_times, st.integers(1, 9))
def test_sorted_inputs_merge_as_a_stable_sort_does(events, labels, limit):
    queues = [queue("events", events), queue("labels", labels)]
    expected = sorted([*queues[0].records, *queues[1].records], key=lambda r: r.value["time"])
    merged = []
    while taken := merge(queues, limit):
        assert len(taken) <= limit
        merged += taken
    assert merged == expected


def test_events_wait_for_labels_that_are_known_to_be_unread():
    events, labels = queue("events", [1, 2, 3]), queue("labels", [1.5])
    labels.end = 2
    assert letters(events, labels) == "el"
    labels.read = 2
    assert letters(events, labels) == "ee"


def test_one_wild_time_holds_up_nothing():
    events, labels = queue("events", [1, 2, 3, 4]), queue("labels", [4e9, 1.5, 2.5])
    assert letters(events, labels) == "ellelee"


def test_labels_without_a_time_merge_by_kafka_timestamps():
    events, labels = queue("events", [1, 2], [100, 300]), queue("labels", [None], [200])
    assert letters(events, labels) == "ele"


def test_a_command_comes_after_what_kafka_stamped_before_it():
    events, labels = queue("events", [1, 2, 3], [10, 20, 40]), queue("labels", [1, 3], [15, 50])
    assert letters(events, labels, queue("commands", [None], [30])) == "elecel"
