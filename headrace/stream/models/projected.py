"""A model that was trained before an edit of the features."""

from typing import Any

from msgspec.structs import replace

from headrace.stream.features.projection import Projection
from headrace.stream.models.model import Context, Model, Result, Rows
from headrace.stream.models.wrappers import Inner, Wrapper
from headrace.stream.view import Explanation


class Projected(Wrapper):
    """Goes on with the columns that it knows. One that has left the pipeline is imputed."""

    def __init__(self, model: Model, projection: Projection) -> None:
        super().__init__(model)
        self.projection = projection

    def around(self, inner: Inner, rows: Rows) -> Result:
        return inner(replace(rows, frame=self.projection.frame(rows.frame)))

    def explain(self, context: Context, key: str | None) -> Explanation:
        return self.model.explain(replace(context, layout=self.projection.layout), key)

    def state(self) -> dict[str, Any]:
        return self.model.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.model.restore(state)
