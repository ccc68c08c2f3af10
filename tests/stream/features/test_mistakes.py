import pytest

from headrace.stream.errors import PipelineError
from tests.shards import shard

FEATURES = {"a": "number", "memo": "text", "shop": "id"}


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ({"lags": "7d"}, "a list, in square brackets"),
        ({"type": "ordinal"}, "needs its values"),
        ({"type": "category", "order": ["a", "b"]}, "only an ordinal has an order"),
        ({"aggregate": "sum", "of": "memo", "over": "1h"}, "'memo' is declared as \"text\""),
    ],
)
def test_a_mistaken_feature_is_told_what_to_write(feature, message):
    with pytest.raises(PipelineError, match=message):
        shard(features=FEATURES | {"f": feature}, input={"time": "time"})


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"type": "FeatureHasher"}, "a river class with its module"),
        ({"type": "river.feature_extraction.FeatureHasher"}, "river.preprocessing.FeatureHasher"),
        ({"type": "river.linear_model.LinearRegression"}, "cannot be a step"),
        ({"type": "river.feature_extraction.BagOfWords", "on": "a"}, "'a' is a number"),
        ({"type": "river.feature_extraction.TargetAgg", "by": "shop", "how": "mean"}, "how.type"),
    ],
)
def test_a_mistaken_step_is_told_what_to_write(step, message):
    with pytest.raises(PipelineError, match=message):
        shard(features=FEATURES, transform={"steps": [step]})
