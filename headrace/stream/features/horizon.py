"""Of the features that sources give for each horizon, a task sees those for its own."""

from headrace.stream.features.layout import Layout
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.sources import joined


def for_horizon(pipeline: Pipeline, layout: Layout, horizon: float) -> tuple[Pipeline, Layout]:
    """Both without the features of other horizons, or their history. Steps keep those they name."""
    named = {field for step in pipeline.transform.steps for field in step.fields}
    others = {name for name, each in joined(pipeline).items() if each.ahead not in (0, horizon)}
    if not (others := others - named):
        return pipeline, layout

    def is_own(column: str) -> bool:
        source = column.partition("(")[2].rpartition(", ")[0]
        return column not in others and source not in others

    features = {name: each for name, each in pipeline.features.items() if is_own(name)}
    own = pipeline.model_copy(update={"features": features})
    methods = {name: method for name, method in layout.methods.items() if is_own(name)}
    return own, Layout.of(own, methods, {n: many for n, many in layout.hashed.items() if is_own(n)})
