"""The service: workers, and the HTTP server in front of them."""

import threading
from functools import cache, partial

from headrace.consumers.host import Host
from headrace.consumers.http.app import build_app
from headrace.consumers.http.intake import Intake
from headrace.consumers.http.peers import Peers
from headrace.consumers.http.port import Port
from headrace.consumers.http.questions import in_this_process
from headrace.consumers.http.workers import Workers
from headrace.consumers.supervisor.job import Job
from headrace.consumers.supervisor.slot import Slot, supervise
from headrace.consumers.supervisor.watch import Strikes
from headrace.consumers.worker.topics import addresses


def serve(job: Job, port: Port, workers: int, stop: threading.Event) -> None:
    """Run until `stop`. One worker runs in this process, unless users' code must be watched."""
    if workers == 1 and not job.pipeline.code:
        host = Host(job.pipeline)
        local, work = [in_this_process(host)], partial(job.work, host)
    else:
        strikes = Strikes()
        slots = [Slot(job, strikes) for _ in range(workers)]
        local, work = [slot.ask for slot in slots], partial(supervise, slots)
    admin = cache(job.connection.admin)
    peers = Peers(job.pipeline.name, port.access, lambda: addresses(admin(), job.pipeline))
    app = build_app(job.pipeline, port.access, Workers(local, peers), Intake(job.connection))
    with port.serving(app, stop):
        work(stop)
