"""Any number of classes, for an estimator that knows two."""

from typing import Any

from river.multiclass import OneVsRestClassifier

from headrace.stream.models.adapter import Adapter, Calls


class Binary(Adapter):
    """One estimator until a third class comes; then river's one-vs-rest, which starts from it."""

    def calls(self) -> Calls:
        return self._predict_one, self._learn_one

    def by_class(self) -> dict[int, Any]:
        """The estimator that speaks for each class."""
        if isinstance(self.estimator, OneVsRestClassifier):
            return dict(self.estimator.classifiers)  # type: ignore[arg-type]
        return {1: self.estimator}

    def _predict_one(self, x: dict[str, Any]) -> Any:
        return self.estimator.predict_proba_one(x)

    def _learn_one(self, x: dict[str, Any], y: int, **weight: float) -> None:
        if y >= 2 and not isinstance(self.estimator, OneVsRestClassifier):
            second = self.estimator
            self.estimator = OneVsRestClassifier(second.clone())
            self.estimator.classifiers = {0: second.clone(), 1: second}
        self.estimator.learn_one(x, y, **weight)
