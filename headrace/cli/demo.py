"""`headrace demo`."""

from contextlib import closing
from typing import Annotated

from typer import Option

from headrace.cli.run import ListenHost, ListenPort, TokenFile


def demo(
    port: ListenPort = 8000,
    host: ListenHost = "127.0.0.1",
    rate: Annotated[float, Option(min=1, help="Readings a second.")] = 200,
    token_file: TokenFile = None,
) -> None:
    """Watch models learn from simulated airco units, with no Kafka."""
    from rich.console import Console

    from headrace.consumers.demo import run_demo
    from headrace.consumers.http.access import read_token
    from headrace.consumers.http.port import Port
    from headrace.consumers.supervisor.signals import stop_on_signals
    from headrace.examples import AIRCO
    from headrace.producers.faults import DEVIATIONS
    from headrace.producers.fleet import Fleet
    from headrace.producers.pace import paced
    from headrace.stream.pipeline.pipeline import Pipeline

    stop, fleet = stop_on_signals(), Fleet()
    with closing(Port(host, port, read_token(token_file))) as bound:
        readings = paced(fleet.readings(), rate)
        tables = Pipeline.load(AIRCO).to_dict()
        # At 200 readings a second, the default would allow a false alert every minute.
        watch = {"kind": "anomaly", "fields": list(DEVIATIONS), "false_alerts": 1e-6}
        tables["tasks"]["anomaly"] = watch
        pipeline = Pipeline.from_dict(tables)
        run_demo(pipeline, readings, fleet.inject_drift, fleet.inject_fault, bound, stop, Console())
