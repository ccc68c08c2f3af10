"""The fields that `init` is asked to watch for anomalies."""

from typing import Any

from headrace.stream.errors import UsageError
from headrace.stream.pipeline.infer.survey import Survey

NAME = "anomaly"


def anomaly_task(survey: Survey) -> dict[str, Any]:
    """The task's table under its name, if any field is watched."""
    fields = list(dict.fromkeys(survey.choices.watched))
    for name in fields:
        if (
            not (column := survey.columns[name]).type == "number"
            and survey.features.get(name) != "bool"
        ):
            raise UsageError(
                f"--anomaly is {name!r}, which holds no numbers but {column.example!r}"
            )
    if fields and NAME in survey.tasks and survey.choices.predicts:
        raise UsageError(f"the target {NAME!r} has the anomaly task's name; draft one at a time")
    return {NAME: {"kind": "anomaly", "fields": fields}} if fields else {}
