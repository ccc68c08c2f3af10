"""What every model has to beat."""

from headrace.stream.models.model import Context, Model, Result, Rows
from headrace.stream.view import Explanation


class LastLabel(Model):
    """The latest label that has arrived for the key."""

    reads_features = False

    def __init__(self, context: Context) -> None:
        self.objective = context.objective

    def run(self, rows: Rows) -> Result:
        return Result(self.objective.certain(rows.last))

    def explain(self, context: Context, key: str | None) -> Explanation:
        return Explanation(note="Repeats the key's latest label.")
