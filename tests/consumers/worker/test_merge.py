from math import inf

from hypothesis import given
from hypothesis import strategies as st

from headrace.consumers.worker.merge import merge
from headrace.consumers.worker.queue import Queue
from headrace.stream.inputs import Input
from headrace.stream.records import Record


def queue(role, times=(), stamps=None, lead=inf, grace=0):
    made = Queue(
        Input(role, role, ()), 0, lambda records: [r.value["t"] for r in records], lead, grace
    )
    add(made, times, stamps)
    return made


def add(to, times, stamps=None, now=0.0):
    to.add(
        [
            Record({"t": time}, to.input.name, offset=to.read + n, timestamp=stamps and stamps[n])
            for n, time in enumerate(times)
        ],
        now,
    )


def letters(*queues):
    """The sources of all that can be taken now, in order."""
    return "".join(record.source[0] for record in merge(queues, 1000)[0])


def drain(queues, limit):
    """Every record, once it is checked that each order says where its records came from."""
    merged, unread = [], [iter(list(each.records)) for each in queues]
    while (taken := merge(queues, limit))[0]:
        records, order = taken
        assert len(records) == limit or not any(each.records for each in queues)
        named = [next(unread[index]) for index, count in order for _ in range(count)]
        assert list(map(id, named)) == list(map(id, records))
        merged += records
    assert not any(each.records for each in queues)
    return list(map(id, merged))


@given(st.lists(st.lists(st.integers(0, 30)).map(sorted), max_size=6), st.integers(1, 30))
def test_sorted_inputs_merge_as_a_stable_sort_does(inputs, limit):
    queues = [queue("events", times) for times in inputs]
    expected = sorted((r for each in queues for r in each.records), key=lambda r: r.value["t"])
    assert drain(queues, limit) == list(map(id, expected))


pairs = st.tuples(st.none() | st.integers(0, 30), st.none() | st.integers(0, 30))
roles = st.sampled_from(["events", "labels", "commands"])


@given(st.lists(st.tuples(roles, st.lists(pairs)), max_size=5), st.integers(1, 30))
def test_any_times_merge_in_an_order_that_does_not_depend_on_the_limit(inputs, limit):
    def places(limit):
        queues = [queue(role, *zip(*rows, strict=True)) for role, rows in inputs]
        place = {id(r): (n, r.offset) for n, each in enumerate(queues) for r in each.records}
        return [place[each] for each in drain(queues, limit)]

    assert places(limit) == places(1)


def test_events_wait_for_labels_that_are_known_to_be_unread():
    events, labels = queue("events", [1, 2, 3]), queue("labels", [1.5])
    labels.observe(2)
    assert letters(events, labels) == ""
    labels.read = 2
    assert letters(events, labels) == "elee"


def test_a_burst_waits_for_the_other_inputs_part_of_it():
    events, labels = queue("events", range(100), lead=50), queue("labels", lead=50)
    assert letters(events, labels) == ""
    add(labels, [1.5])
    assert letters(events, labels) == "eel"


def test_a_burst_passes_an_input_that_is_still_empty_at_the_second_look():
    events, labels = queue("events", range(100), lead=50), queue("labels", lead=50)
    events.observe(100)
    add(events, range(100, 200))
    assert letters(events, labels) == ""
    events.observe(200)
    assert letters(events, labels) == "e" * 100


def test_a_burst_is_known_though_it_comes_in_pieces():
    events, labels = queue("events", lead=50), queue("labels", lead=50)
    passed = 0
    for start in range(0, 200, 10):
        add(events, range(start, start + 10))
        passed += len(letters(events, labels))
    assert passed == 60


def test_an_empty_input_holds_up_neither_a_steady_stream_nor_one_with_wild_times():
    events, labels = queue("events", lead=50), queue("labels", lead=50)
    for start in range(0, 300, 30):
        events.observe(events.read)
        add(events, [[time, 4e9, 0][time % 3] for time in range(start, start + 30)])
        assert letters(events, labels) == "e" * 30


def test_a_burst_does_not_wait_for_commands():
    assert letters(queue("events", range(100), lead=50), queue("commands")) == "e" * 100


def test_one_wild_time_holds_up_nothing():
    events, labels = queue("events", [1, 2, 3, 4]), queue("labels", [4e9, 1.5, 2.5])
    assert letters(events, labels) == "ellelee"


def test_labels_without_a_time_merge_by_kafka_timestamps():
    events, labels = queue("events", [1, 2], [100, 300]), queue("labels", [None], [200])
    assert letters(events, labels) == "ele"


def test_a_command_comes_after_what_kafka_stamped_before_it():
    events, labels = queue("events", [1, 2, 3], [10, 20, 40]), queue("labels", [1, 3], [15, 50])
    assert letters(events, labels, queue("commands", [None], [30])) == "elecel"


def test_a_slow_clock_among_the_events_does_not_take_them_past_their_labels():
    events = queue("events", [time - 1000 * (time % 3 == 0) for time in range(300)])
    assert 150 < letters(events, queue("labels", [150.5])).index("l") < 170


def test_a_run_of_fast_clocks_does_not_hold_back_the_labels_behind_it():
    labels = queue("labels", [time + 0.5 + 1000 * (50 <= time < 58) for time in range(100)])
    merged = letters(queue("events", range(100)), labels)
    assert "e" * 10 not in merged


def test_a_record_waits_a_moment_for_what_was_sent_with_it_and_no_longer():
    events, source = queue("events", [5], grace=1), queue("source", grace=1)
    idle = queue("events", grace=1)
    events.ripen(0.5)
    assert letters(source, events, idle) == ""
    add(source, [5, 6], now=0.9)
    events.ripen(1.0)
    assert letters(source, events, idle) == "se"


def test_a_label_without_a_time_is_not_put_behind_the_later_events_of_its_millisecond():
    events, labels = queue("events", [1, 2, 3], [10, 20, 20]), queue("labels", [None], [20])
    assert letters(events, labels) == "elee"
