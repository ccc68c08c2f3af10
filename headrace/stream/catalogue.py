"""The models, features and kinds of task that a pipeline file can name.

Each is imported when it is first named, so that this module depends on none of them.
"""

from pkgutil import resolve_name
from typing import Any

MODELS = {
    "smoothing": "headrace.stream.models.smoothing:SmoothingSpec",
    "knn": "headrace.stream.models.knn:KnnSpec",
    "hoeffding_tree": "headrace.stream.models.trees:TreeSpec",
    "ridge": "headrace.stream.models.linear:RidgeSpec",
    "logistic": "headrace.stream.models.linear:LogisticSpec",
    "boosting": "headrace.stream.models.boosting:BoostingSpec",
}
PLUGIN = "headrace.stream.models.plugin:PluginSpec"

# In the order of their columns.
OPERATORS = {
    "history": "headrace.stream.features.history:FeatureHistory",
    "durations": "headrace.stream.features.durations:FeatureDurations",
    "aggregates": "headrace.stream.features.aggregates:Aggregate",
    "cycles": "headrace.stream.features.cycles:Cycles",
    "steps": "headrace.stream.features.transformers:Transformer",
}

OBJECTIVES = {
    "regression": "headrace.stream.tasks.regression:Regression",
    "classification": "headrace.stream.tasks.classification:Classification",
}


def load(entry: str) -> Any:
    """The class that an entry of these tables names."""
    return resolve_name(entry)
