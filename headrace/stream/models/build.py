"""From a model's settings to the model."""

from headrace.stream.models.adapter import Adapter
from headrace.stream.models.balance import Balanced
from headrace.stream.models.model import Context, Model
from headrace.stream.models.per_key import PerKey
from headrace.stream.models.sized import Sized
from headrace.stream.models.wrappers import Change, RootChange, StopAfter
from headrace.stream.pipeline.models import ModelSpec


def build(spec: ModelSpec, context: Context) -> Model:
    """A cold model, inside whatever its own and its task's settings put around it."""
    task, limits = context.objective.spec, context.pipeline.limits

    def make() -> Model:
        if not (model := spec.build(context)).learns:
            return model
        # A model that takes no weights would be corrected straight back to where it is.
        weighs = isinstance(model, Adapter) and task.balance == "weights" and model.takes_weights
        if task.balance and (task.balance != "weights" or weighs):
            model = Balanced(model, task.balance)
        if spec.scale_by_key and model.reads_features:
            model = Sized(model, context)
        if task.learn != "value" and model.reads_features:
            model = (Change if task.learn == "change" else RootChange)(model)
        return StopAfter(model, spec.stop_after) if spec.stop_after else model

    model = make()
    if not spec.per_key or spec.keeps_keys_apart or not model.learns:
        return model
    return PerKey(
        make, limits.model_keys if model.reads_features else limits.keys, context.objective
    )
