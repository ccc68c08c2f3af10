"""How long a scrape keeps learning waiting, for the shards' lock or for Python's."""

import time
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing
from itertools import cycle, islice, pairwise
from multiprocessing import get_context
from threading import Event

from benchmarks.asking import request
from benchmarks.speed.stock import WINDOW
from benchmarks.speed.workloads import document, events
from headrace.consumers.host import Host
from headrace.consumers.http.app import build_app
from headrace.consumers.http.port import Port
from headrace.consumers.http.questions import in_this_process
from headrace.consumers.http.workers import Workers
from headrace.consumers.processes import calm_collector
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import Shard

# Few enough that a turn of learning takes about a millisecond, and so adds little to a pause.
EVENTS_PER_TURN = 5


def scrape(port: int, count: int) -> list[float]:
    """The seconds that each took."""
    times = [time.monotonic()]
    for _ in range(count):
        request(port, "/metrics")
        times.append(time.monotonic())
    return [end - start for start, end in pairwise(times)]


def hold_ups(shards: int, scrapes: int) -> dict[str, float]:
    """Milliseconds, on the standard pipeline with full windows. Give it a process of its own."""
    pipeline = Pipeline.from_dict(document("hold-up", "standard"))
    records, host = (Record(value) for _, value in events(None)), Host(pipeline)
    calm_collector()
    with host.turn() as held:
        for number in range(shards):
            held[number] = Shard(pipeline, number)
            held[number].apply(host.decoder.decode(list(islice(records, WINDOW))))

    def longest_pause(meanwhile: Future) -> float:
        """The longest time from the end of one turn of learning to the end of the next."""
        numbers, ends = cycle(range(shards)), [time.monotonic()]
        while not meanwhile.done():
            run = list(islice(records, EVENTS_PER_TURN))
            with host.turn() as held:
                held[next(numbers)].apply(host.decoder.decode(run))
            ends.append(time.monotonic())
        return max(end - start for start, end in pairwise(ends))

    workers = Workers([in_this_process(host)])
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as prometheus,
        closing(Port("127.0.0.1", 0)) as port,
        port.serving(build_app(pipeline, port.access, workers), Event()),
    ):
        number = int(port.url.rpartition(":")[2])
        # The first one starts the scraping process.
        prometheus.submit(scrape, number, 1).result()
        scraped = longest_pause(took := prometheus.submit(scrape, number, scrapes))
        alone = longest_pause(prometheus.submit(time.sleep, sum(took.result())))
    seconds = {"during scrapes": scraped, "with none": alone, "slowest scrape": max(took.result())}
    return {name: round(1000 * each, 1) for name, each in seconds.items()}
