import random

import numpy as np
import pandas as pd
import pytest
from river import feature_extraction, stats

from headrace.stream.errors import PipelineError
from tests.shards import answers, seen, shard

LATE = {"input": {"id": "id"}, "labels": {}}
TARGET_AGG = {
    "type": "river.feature_extraction.TargetAgg",
    "by": "shop",
    "how": {"type": "river.stats.Mean"},
}


def purchases(count, shops=300):
    """A third of the shops, and one word among many, make the label true."""
    rng = random.Random(0)
    for _ in range(count):
        shop, words = rng.randrange(shops), [f"w{rng.randrange(200)}" for _ in range(4)]
        memo = " ".join([*words, "Gift" if shop % 3 == 0 else "bill"])
        yield {"shop": f"s{shop}", "memo": memo, "y": shop % 3 == 0}


def delayed(data, by):
    for i, row in enumerate(data):
        yield row | {"id": str(i), "y": None}
        yield from [{"id": str(i - by), "y": data[i - by]["y"]}] * (i >= by)


def accuracy(model, features, steps=()):
    data = list(purchases(1500))
    tested = shard({"m": model}, "classification", features, transform={"steps": list(steps)})
    said = [each.prediction for each in answers(tested, data)]
    assert not tested.problems()
    return np.mean([each == row["y"] for each, row in zip(said, data, strict=True)][-300:])


@pytest.mark.parametrize("features", [{"shop": "id"}, {"memo": "text"}])
@pytest.mark.parametrize("model", ["knn", "hoeffding_tree", "logistic"])
def test_ids_and_text_help_every_kind_of_model(model, features):
    assert accuracy({"type": model}, features) > 0.93


@pytest.mark.parametrize(
    "step",
    [
        {"type": "river.feature_extraction.BagOfWords"},
        {"type": "river.feature_extraction.TFIDF", "on": "memo"},
        {"type": "river.preprocessing.FeatureHasher", "fields": ["memo"]},
    ],
)
def test_steps_with_any_number_of_columns_are_hashed(step):
    model = shard(features={"memo": "text"}, transform={"steps": [step]})
    data = [{"memo": memo, "y": 1} for memo in ("red fox", "blue hen", "red fox")]
    name = step["type"].rpartition(".")[2]
    made = [{n for n in x.scaled if n.startswith(name) and "#" in n} for x in seen(model, data)]
    assert made[0] == made[2]
    assert made[0]
    assert not made[0] & made[1]
    assert not model.problems()


def test_a_bag_of_words_reads_a_category_past_its_limit():
    step = {"type": "river.feature_extraction.BagOfWords", "on": "memo", "outputs": ["gift"]}
    model = shard(features={"memo": "category"}, transform={"steps": [step]})
    data = list(purchases(200))
    assert [x.raw["BagOfWords.gift"] for x in seen(model, data)] == [row["y"] for row in data]
    assert 'make it an "id"' in model.problems()[0]


@pytest.mark.parametrize("shop", ["id", {"type": "category", "recent_labels": True}])
@pytest.mark.parametrize("delay", [0, 30])
def test_recent_labels_are_of_those_that_have_come(shop, delay):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shop": rng.choice([*"abcde"], 400), "y": rng.normal(size=400)})
    model = shard(features={"shop": shop}, **LATE)
    records = list(delayed(table.to_dict("records"), delay))
    ours = [x.raw for n in range(0, 800, 50) for x in seen(model, records[n : n + 50])]
    for i in (100, 250, 399):
        known = table[: i - delay]
        own = known.y[known.shop == table.shop[i]]
        usual = (own.sum() + 5 * known.y.mean()) / (len(own) + 5)
        recent = own.ewm(alpha=0.2, adjust=False).mean().iloc[-1]
        assert ours[i]["label usual(y, shop)"] == pytest.approx(usual)
        assert ours[i]["label recent(y, shop)"] == pytest.approx(
            recent, abs=0.1 * (i == 100) + 1e-3
        )
        assert ours[i]["labels(shop)"] == pytest.approx(np.log1p(len(own)))


@pytest.mark.parametrize("shop", ["id", "category"])
def test_target_agg_is_rivers_with_each_label_learned_when_it_comes(shop):
    data = [row | {"y": i % 7} for i, row in enumerate(purchases(200, shops=9))]
    model = shard(features={"shop": shop}, transform={"steps": [TARGET_AGG]}, **LATE)
    records, reference = list(delayed(data, 20)), feature_extraction.TargetAgg("shop", stats.Mean())
    ours = [x.raw for n in range(0, 400, 50) for x in seen(model, records[n : n + 50])]
    for i, row in enumerate(data):
        [(name, expected)] = reference.transform_one(row).items()
        assert ours[i][f"TargetAgg.{name}(y)"] == expected
        if i >= 20:
            reference.learn_one(data[i - 20], data[i - 20]["y"])
    assert not model.problems()


@pytest.mark.parametrize(
    "shops", [np.arange(300) // 10, np.arange(300) % 21], ids=["runs", "turns"]
)
def test_values_past_the_limit_lose_their_recent_labels_and_say_so(shops):
    model = shard(features={"shop": "id"}, limits={"keys": 20})
    seen(model, [{"shop": f"s{shop}", "y": 1} for shop in shops])
    [problem] = model.tasks["y"].labels.problems()
    assert "'shop' has over 20 values" in problem


def test_steps_that_cannot_work_are_refused():
    with pytest.raises(PipelineError, match='declare a "text"'):
        shard(transform={"steps": [{"type": "river.feature_extraction.BagOfWords"}]})
    with pytest.raises(PipelineError, match="cannot read the text 'shop'"):
        shard(features={"shop": "text"}, transform={"steps": [TARGET_AGG]})


@pytest.mark.parametrize(
    "step",
    [
        TARGET_AGG,
        TARGET_AGG | {"type": "river.feature_extraction.Agg", "on": "a"},
        {"type": "river.feature_extraction.TFIDF", "on": "shop"},
    ],
    ids=["TargetAgg", "Agg", "TFIDF"],
)
def test_a_step_forgets_values_past_the_limit_and_says_so_for_a_while(step):
    def shops(numbers):
        seen(model, [{"shop": f"s{number}", "a": 1, "y": 1} for number in numbers])
        owners = *model.features.operators.values(), *model.features.hashers.values()
        owners += (*model.tasks["y"].labels.memories.values(),)
        [own] = [each.step for each in owners if hasattr(each, "step")]
        return len(getattr(own.transformer, "dfs", None) or own.transformer.state)

    features = {"shop": "category", "a": "number"}
    model = shard(features=features, transform={"steps": [step]}, limits={"keys": 20})
    assert shops(n // 6 for n in range(120)) == 20
    assert not model.problems()
    assert shops(n // 6 for n in range(120, 360)) <= 20
    assert any("has met over 20 values" in problem for problem in model.problems())
    shops([59] * 1000)
    assert not model.problems()
