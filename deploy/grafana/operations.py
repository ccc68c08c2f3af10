"""The dashboard of how the service is doing."""

from deploy.grafana.panels import board, lines, stat, variable


def now(metric, by="", how="sum"):
    return f'{how} by ({by}) (headrace_{metric}{{pipeline="$pipeline"}})'


def rate(metric, by="", function="rate"):
    series = f'headrace_{metric}{{pipeline="$pipeline"}}'
    return f"sum by ({by}) ({function}({series}[$__rate_interval]))"


def latency(quantile):
    return f"histogram_quantile({quantile}, {rate('latency_seconds_bucket', 'le')})"


def count(metric):
    return rate(metric, function="increase")


LATENCY = "From an event's Kafka timestamp to the commit of its prediction."
MODEL = "{{task}}: {{model}}"
ROWS = {
    "Now": [
        stat("Events a second", "Predictions made.", rate("events_total")),
        stat("Lag", "Records not yet read.", 'pipeline:headrace_lag_records{pipeline="$pipeline"}'),
        stat("Latency, p99", LATENCY, latency(0.99), "s"),
        stat("Workers ready", "Worker processes that are ready.", now("ready")),
        stat(
            "Shards owned",
            "Below 100%, some shards have no worker.",
            f"{now('shards')} / {now('pipeline_shards', how='max')}",
            "percentunit",
        ),
        stat("Problems", "/status and the live page spell them out.", now("problems")),
    ],
    "Flow": [
        lines("Rate", "Events a second.", {"{{instance}}": rate("events_total", "instance")}),
        lines(
            "Lag",
            "Records not yet read, by shard.",
            {"{{source}} {{partition}}": now("lag_records", "source, partition", "max")},
        ),
        lines("Latency", LATENCY, {"p50": latency(0.5), "p99": latency(0.99)}, "s"),
    ],
    "Input": [
        lines(
            "Rejections",
            "Records rejected a second, by kind.",
            {"{{kind}}": f"{rate('rejected_total', 'kind')} or 0 * {rate('events_total')}"},
            width=6,
        ),
        lines(
            "Missing values",
            "Values imputed a second.",
            {"{{feature}}": rate("missing_values_total", "feature")},
            width=6,
        ),
        lines(
            "Late labels",
            "Outcomes a second, if the pipeline has late labels.",
            {"{{outcome}}": rate("labels_total", "outcome")},
            width=6,
        ),
        lines(
            "In memory",
            "Predictions waiting for a label, labels waiting for their event, and keys.",
            {"predictions": now("waiting"), "labels": now("held_labels"), "keys": now("keys")},
            width=6,
        ),
    ],
    "Models": [
        lines(
            "Time",
            "The share of one core that each model takes.",
            {MODEL: rate("model_seconds_total", "task, model")},
            "percentunit",
        ),
        lines("Size", "Over all shards.", {MODEL: now("model_size_bytes", "task, model")}, "bytes"),
        lines("Errors", "Failures a second.", {MODEL: rate("model_errors_total", "task, model")}),
    ],
    "State": [
        lines(
            "Snapshot age",
            "By shard. A worker takes one at least every five minutes.",
            {"{{partition}}": now("snapshot_age_seconds", "partition", "min")},
            "s",
        ),
        lines(
            "Snapshot size",
            "Compressed, by shard.",
            {"{{partition}}": now("snapshot_size_bytes", "partition", "max")},
            "bytes",
        ),
        lines(
            "Rebalances",
            "Counted by each worker that takes part.",
            {
                "rebalances": count("rebalances_total"),
                "restores": count("restores_total"),
                "failed commits": count("failed_commits_total"),
            },
        ),
    ],
}

VARIABLES = [variable("pipeline", "pipeline", "headrace_shards")]
JSON = board("headrace-operations", "headrace: operations", VARIABLES, ROWS)
