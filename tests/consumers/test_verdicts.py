import pytest

from headrace.consumers.summary import summarise
from headrace.consumers.verdicts import verdict
from tests.shards import apply, records, shard


@pytest.mark.parametrize(("miss", "rival"), [(4, "nothing"), (100, "everything")])
def test_a_task_with_costs_is_judged_by_them(miss, rival):
    costs = {"false_positive": 2, "false_negative": miss, "true_positive": 1}
    model = shard(kind="classification", features={}, task={"threshold": 0.3, "costs": costs})
    labels = [n % 50 >= 45 for n in range(500)]
    outputs = apply(model, records([{"y": y} for y in labels]))
    pairs = [(y, o.tasks["y"].prediction) for y, o in zip(labels[1:], outputs[1:], strict=True)]
    price = {(False, False): 0, (False, True): 2, (True, False): miss, (True, True): 1}
    served = sum(price[pair] for pair in pairs) / len(pairs)
    blind = sum(price[y, rival == "everything"] for y, _ in pairs) / len(pairs)

    task = summarise([model.view()])["tasks"]["y"]
    said = verdict(task, model.pipeline.tasks["y"], "overall")
    assert task["threshold"] == 0.3
    assert (said.figure, said.tone) == (f"Cost {served:.4g}", "good" if served < blind else "bad")
    assert said.words == f"an event, against {blind:.4g} for flagging {rival}"
