"""`headrace run`, and the server's options, which `demo` shares."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from headrace.cli.files import PipelineFile
from headrace.cli.options import Broker, Client, KafkaOptions, Registry, connect

ListenHost = Annotated[
    str,
    Option(envvar="HEADRACE_HOST", help="The address to listen on. Off loopback, set a token."),
]
ListenPort = Annotated[
    int,
    Option(envvar="HEADRACE_PORT", min=0, max=65_535, help="The HTTP port; 0 takes a free one."),
]
TokenFile = Annotated[
    Path | None,
    Option(
        envvar="HEADRACE_TOKEN_FILE",
        help="Holds the HTTP token, unless HEADRACE_TOKEN does. Made at random if it is absent.",
    ),
]


def run(
    pipeline: PipelineFile,
    broker: Broker,
    port: ListenPort = 8000,
    host: ListenHost = "127.0.0.1",
    workers: Annotated[
        int,
        Option(envvar="HEADRACE_WORKERS", min=1, max=256, help="Processes behind this port."),
    ] = 1,
    partitions: Annotated[
        int | None,
        Option(
            envvar="HEADRACE_PARTITIONS",
            min=1,
            help="For input topics that do not exist yet. [default: 4; 1 without input.key]",
        ),
    ] = None,
    shards: Annotated[
        int | None,
        Option(envvar="HEADRACE_SHARDS", min=1, max=1024, help="In place of the file's `shards`."),
    ] = None,
    session_timeout: Annotated[
        float,
        Option(
            envvar="HEADRACE_SESSION_TIMEOUT",
            min=1,
            help="Seconds of silence before a worker's shards go to the others.",
        ),
    ] = 8.0,
    model_timeout: Annotated[
        float,
        Option(
            envvar="HEADRACE_MODEL_TIMEOUT",
            min=1,
            help="Seconds that a model of yours may take over one event before it is suspended.",
        ),
    ] = 30.0,
    discard_state: Annotated[
        bool, Option("--discard-state", help="Lose the learned state that cannot be kept, once.")
    ] = False,
    advertise: Annotated[
        str | None,
        Option(envvar="HEADRACE_ADVERTISE", help="The HOST:PORT at which other workers reach us."),
    ] = None,
    token_file: TokenFile = None,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Predict and learn on a Kafka stream, and serve the page, the metrics and the API."""
    from headrace.consumers.processes import starting_up

    with starting_up():
        from headrace.consumers.http.access import read_token
        from headrace.consumers.http.port import Port
        from headrace.consumers.supervisor.job import Job
        from headrace.consumers.supervisor.service import serve
        from headrace.consumers.supervisor.signals import stop_on_signals
        from headrace.stream.pipeline.pipeline import Pipeline

    stop = stop_on_signals()
    loaded, connection = Pipeline.load(pipeline), connect(broker, client, kafka_option, registry)
    loaded = loaded.model_copy(update={"shards": shards or loaded.shards})
    with closing(Port(host, port, read_token(token_file), advertise)) as bound:
        address = bound.access.address
        job = Job(
            loaded, connection, address, partitions, session_timeout, discard_state, model_timeout
        )
        serve(job, bound, workers, stop)
