"""What a shard shows of itself: plain data for the exporter, the page and the reports."""

from typing import Literal, TypeAlias

from msgspec import Struct

from headrace.stream.anomaly.views import AnomalyView
from headrace.stream.explain.views import Effects, Rule
from headrace.stream.metrics.scoreboard import ScoreboardView

# The time that it is for, the prediction and its interval.
LatestForecast: TypeAlias = tuple[float, float, tuple[float, float] | None]


class Mark(Struct, array_like=True):
    """A moment worth showing. `subject` is the feature, task or model that it concerns."""

    kind: Literal["feature_drift", "drift", "champion", "replaced"]
    subject: str
    time: float | None
    event: int


class RecentRejection(Struct, array_like=True):
    source: str
    offset: int
    kind: str
    reason: str


class FieldView(Struct):
    """A feature's summary, in its own units. A category has counts and no moments."""

    missing: int
    drifts: int = 0
    mean: float | None = None
    deviation: float | None = None
    low: float | None = None
    high: float | None = None
    counts: dict[str, int] | None = None


class ModelView(Struct):
    """`loss` is the recent loss that ranks models; `size` is in bytes, as last measured.

    One that is `outdated` reads the columns from before an edit, until its successor is better.
    """

    loss: float | None
    errors: int
    last_error: str | None
    seconds: float
    size: int | None
    frozen: bool
    shadow: bool = False
    outdated: bool = False


class TaskView(Struct):
    kind: Literal["regression", "classification"]
    champion: str | None
    pinned: bool
    threshold: float | None
    unlabelled: int
    drifts: int
    marks: list[Mark]
    models: dict[str, ModelView]
    scores: ScoreboardView
    forecasts: dict[str, LatestForecast] = {}
    effects: Effects | None = None


class ShardView(Struct):
    """`events` counts predictions; `rejected` and `labels` count by kind.

    `problems` are sentences that a driver must say loudly, such as a field that no record has.
    `absent` says that from the first record on, for a driver whose input has ended.
    """

    partition: int
    clock: float | None
    events: int
    rejected: dict[str, int]
    recent_rejections: list[RecentRejection]
    labels: dict[str, int]
    waiting: int
    held_labels: int
    keys: int
    evicted_keys: int
    features: dict[str, FieldView]
    marks: list[Mark]
    tasks: dict[str, TaskView]
    problems: list[str]
    absent: list[str]
    skipped: int = 0
    anomalies: dict[str, AnomalyView] = {}
    version: str = ""


class Explanation(Struct):
    """What a model has learned: a tree's rules, weights in the features' own units, or levels.

    Any model has `effects`, once it has predicted.
    """

    rules: list[Rule] = []
    weights: dict[str, float] = {}
    levels: dict[str, float] = {}
    note: str = ""
    effects: Effects | None = None
