"""What a search's figures say, in sentences for the terminal and the report."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from headrace.consumers.tune.judge import Judge
from headrace.consumers.tune.trial import Summary
from headrace.stream.metrics.scoreboard import SERVED
from headrace.stream.pipeline.tasks import TaskSpec

# With fewer labels outside the commonest class, the best trial is the one that never doubts it.
FEWEST_OTHERS = 10
# Errors differ, for these sentences, if one is this many times the other.
CLEARLY = 1.25


class Figures(Struct):
    """The metric on the validation events once learned, on them when new, and on the test part."""

    learned: float | None
    validation: float | None
    test: float | None


def sameness(judge: Judge, parts: Sequence[Summary]) -> str | None:
    """Why these parts' labels are too alike to judge models by, if they are."""
    name = judge.horizons[0]
    served = [part["tasks"][name][SERVED]["overall"] for part in parts]
    if not (labels := sum(each["n"] for each in served)):
        return "has no labels"
    if parts[0]["tasks"][name]["kind"] == "regression":
        varies = any(each["r2"] is not None for each in served)
        return None if varies else "has labels that do not vary"
    classes: Counter[str] = Counter()
    for each in served:
        classes.update({class_: scores["n"] for class_, scores in each["per_class"].items()})
    [(commonest, count)] = classes.most_common(1)
    if labels - count >= FEWEST_OTHERS:
        return None
    return f"has the class {commonest} in {count:,} of its {labels:,} labels"


def fit(judge: Judge, winner: Figures) -> str:
    """Whether the winner overfits."""
    if winner.learned is None:
        return "Labels come too late in this file to tell whether it overfits."
    learned, new = judge.error(winner.learned), judge.error(winner.validation)
    if new < CLEARLY * learned:
        return "It does not overfit: it does little or no better on events that it has learned."
    return (
        f"It overfits: its error is {1 - learned / new:.0%} lower on events that it has learned. "
        "Expect the figures for new events, on validation and test."
    )


def doubts(
    judge: Judge, winner: Figures, rival: str, baseline: Figures, test: Summary
) -> list[str]:
    """Reasons not to trust the winner's figures. `baseline` has those of the `rival`."""
    if why := sameness(judge, [test]):
        return [f"The test part {why}, so its figure says little."]
    if winner.test is None:
        return [f"The test part does not define {judge.metric}, so the choice is untested."]
    found = []
    tested, rise = judge.error(winner.test), _rise(judge, winner)
    if baseline.test is not None and tested > judge.error(baseline.test):
        found.append(f"On the test part it does worse than the baseline {rival}.")
    if rise > CLEARLY * max(_rise(judge, baseline), 1):
        found.append(
            f"Its error is clearly higher on test than on validation, and {rival}'s rose less. "
            "The settings may suit only the validation part, or the stream has changed."
        )
    return found


def served_baseline(judge: Judge, spec: TaskSpec, validation: Summary, test: Summary) -> list[str]:
    """A warning if a baseline was served, since its figures would pass for the tuned models'."""
    ends = {"validation": validation, "the test": test}
    champions = {part: end["tasks"][judge.horizons[0]]["champion"] for part, end in ends.items()}
    served = [f"{name} after {part}" for part, name in champions.items() if name in spec.baselines]
    alone = {name: judge.figure(test, name) for name in spec.models}
    scored = {name: figure for name, figure in alone.items() if figure is not None}
    if not (served and scored):
        return []
    best = min(scored, key=lambda name: judge.error(scored[name]))
    return [
        f"The champion was a baseline ({', '.join(served)}), so these figures are not those of "
        f"your models alone. The best of them on the test part is {best}, with {scored[best]:#.4g}."
    ]


def _rise(judge: Judge, figures: Figures) -> float:
    return judge.error(figures.test) / judge.error(figures.validation)
