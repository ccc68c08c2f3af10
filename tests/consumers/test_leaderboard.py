import io

import pytest
from rich.console import Console

from headrace.consumers.leaderboard import leaderboard
from headrace.consumers.summary import summarise
from tests.consumers.shard_views import PIPELINE, airco, learned, tiny


def shown(summary, pipeline=PIPELINE):
    out = io.StringIO()
    Console(file=out, width=80).print(leaderboard(pipeline, summary))
    return out.getvalue()


def test_models_stand_best_first_with_the_champion_and_baseline_marked():
    summary = summarise(airco()[0])
    task = summary["tasks"]["beta"]
    errors = {name: model["overall"]["mae"] for name, model in task["models"].items()}
    lines = [line.split() for line in shown(summary | {"tasks": {"beta": task}}).splitlines()]
    rows = {words[0]: words for words in lines if words and words[0] in errors}
    assert list(rows) == sorted(errors, key=errors.get)
    assert rows["knn"][1] == f"{errors['knn']:.4f}"
    assert rows[task["champion"]][-1] == "champion"
    assert rows["last_label"][-1] == "baseline"


@pytest.mark.parametrize(
    ("threshold", "order"), [(0.5, ["exact", "sorts"]), (0.2, ["sorts", "exact"])]
)
def test_classifiers_stand_by_accuracy_or_with_a_threshold_by_auc(threshold, order):
    pipeline = tiny(
        "classification", tasks={"y": {"kind": "classification", "threshold": threshold}}
    )
    summary = summarise([learned(pipeline, [{"y": True}, {"y": False}] * 2)[0]])
    model = summary["tasks"]["y"]["models"]["last_label"]
    summary["tasks"]["y"]["models"] = {
        name: model | {"overall": model["overall"] | {"accuracy": accuracy, "roc_auc": auc}}
        for name, accuracy, auc in [("exact", 0.9, 0.6), ("sorts", 0.7, 0.8)]
    }
    assert [word for word in shown(summary, pipeline).split() if word in order] == order


def test_an_undefined_metric_is_a_dash():
    pipeline = tiny("regression")
    text = shown(summarise([learned(pipeline, [{"y": 1}])[0]]), pipeline)
    assert ["served", *"––––"] in [line.split() for line in text.splitlines()]


def test_users_text_is_neither_markup_nor_a_terminal_command():
    summary = summarise([learned(tiny("classification"), [{"y": "[/red]\x1b[2J"}] * 3)[0]])
    summary["tasks"]["y"]["models"]["s[rate=0.3]"] = summary["tasks"]["y"]["models"]["last_label"]
    text = shown(summary | {"problems": ["no [bold]x"]}, tiny("classification"))
    assert all(words in text for words in (r"[/red]\x1b[2J", "s[rate=0.3]", "no [bold]x"))


def test_a_failing_model_is_named_with_its_last_error():
    summary = summarise(airco()[0])
    summary["tasks"]["mode"]["models"]["tree"] |= {"errors": 1200, "last_error": "KeyError: 'x'"}
    assert "tree: 1,200 errors, last KeyError: 'x'" in shown(summary)


def test_a_shadow_is_marked_and_is_not_the_champion_though_it_is_best():
    models = {"exact": {"type": "smoothing", "initial": 0.0, "rate": 0.01, "shadow": True}}
    pipeline = tiny("regression", tasks={"y": {"kind": "regression", "models": models}})
    summary = summarise([learned(pipeline, [{"y": (-1) ** n} for n in range(50)])[0]])
    lines = [line.split() for line in shown(summary, pipeline).splitlines() if line.strip()]
    first = lines[[words[0] for words in lines].index("served") + 1]
    assert (first[0], first[-1]) == ("exact", "shadow")
    assert summary["tasks"]["y"]["champion"] != "exact"
