"""river's Hoeffding trees, on features in their own units, which do not move with the scaler."""

import itertools
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field
from river.tree import HoeffdingTreeClassifier, HoeffdingTreeRegressor
from river.tree.nodes.branch import DTBranch
from river.tree.splitter import EBSTSplitter

from headrace.stream.explain.columns import about_classes
from headrace.stream.explain.views import Condition, Rule
from headrace.stream.models.adapter import Adapter
from headrace.stream.models.model import Context, Model
from headrace.stream.pipeline.base import Count, Share
from headrace.stream.pipeline.models import ModelSpec
from headrace.stream.records import class_name
from headrace.stream.view import Explanation

MAX_RULES = 200
# Depth bounds a tree. river's own bound measures Python's objects, whose sizes change when a
# snapshot is restored, and a restored tree must go on exactly as the original would.
NEVER = 2**62


class TreeSpec(ModelSpec):
    adjustable = {"grace_period", "delta", "tau"}
    max_depth: Annotated[int, Field(ge=1, le=50)] = 10
    grace_period: Count = 200
    delta: Share = 1e-7
    tau: Annotated[float, Field(ge=0)] = 0.05

    def build(self, context: Context) -> Model:
        trees = {"regression": TreeRegressor, "classification": TreeClassifier}
        return trees[context.objective.family](self, context)


class Tree(Adapter):
    def rule(self, conditions: list[Condition], leaf: Any) -> Rule:
        raise NotImplementedError

    def restore(self, state: dict[str, Any]) -> None:
        settings = {name: getattr(self.estimator, name) for name in sorted(TreeSpec.adjustable)}
        super().restore(state)
        self.estimator.mutate(settings)

    def explain(self, context: Context, key: str | None) -> Explanation:
        # No public call gives the nodes of a tree that runs in Rust.
        root = self.estimator._root_for_inspection()  # noqa: SLF001
        rules = list(itertools.islice(self._rules(root, []), MAX_RULES)) if root else []
        leaves = self.estimator.n_leaves or 0
        note = f"The first {MAX_RULES} of {leaves} rules." if leaves > MAX_RULES else ""
        return Explanation(rules=rules, note=note)

    def _rules(self, node: Any, path: list[Condition]) -> Iterator[Rule]:
        if not isinstance(node, DTBranch):
            yield self.rule(path, node)
            return
        for condition, child in self._branches(node):
            yield from self._rules(child, [*path, condition])

    def _branches(self, node: Any) -> list[tuple[Condition, Any]]:
        name, origin, sign = about_classes(node.feature, self.objective)
        first, second = node.children if sign > 0 else reversed(node.children)
        if not hasattr(node, "threshold"):
            value = str(node.value)
            return [(Condition(name, "=", value), first), (Condition(name, "≠", value), second)]
        # With the sign, the side that has the threshold itself changes.
        cut = float(node.threshold if sign > 0 else origin - node.threshold)
        low = Condition(name, "≤" if sign > 0 else "<", cut)
        return [(low, first), (Condition(name, ">" if sign > 0 else "≥", cut), second)]


class TreeRegressor(Tree):
    form = "rounded"

    def __init__(self, spec: TreeSpec, context: Context) -> None:
        tree = HoeffdingTreeRegressor(
            **_settings(spec),
            leaf_prediction="mean",
            splitter=EBSTSplitter(),
            memory_estimate_period=NEVER,
        )
        super().__init__(tree, spec, context)

    def rule(self, conditions: list[Condition], leaf: Any) -> Rule:
        return Rule(conditions, float(leaf.stats.mean.get()), round(leaf.total_weight))


class TreeClassifier(Tree):
    form = "raw"

    def __init__(self, spec: TreeSpec, context: Context) -> None:
        settings = _settings(spec)
        # Either of these moves river's tree from Rust to Python, so numbers alone get neither.
        if context.layout.categories or not context.layout.names:
            settings["nominal_attributes"] = context.layout.categories
            settings["memory_estimate_period"] = NEVER
        super().__init__(HoeffdingTreeClassifier(**settings), spec, context)

    def rule(self, conditions: list[Condition], leaf: Any) -> Rule:
        """About the positive class, or among many classes about the leaf's commonest."""
        index = self.objective.positive
        index = max(leaf.stats, key=leaf.stats.get, default=0) if index is None else index
        share = leaf.stats.get(index, 0) / (leaf.total_weight or 1)
        name = class_name(self.objective.classes[index])
        return Rule(conditions, float(share), round(leaf.total_weight), name)


def _settings(spec: TreeSpec) -> dict[str, Any]:
    return spec.model_dump(include={"max_depth", *spec.adjustable}) | {"binary_split": True}
