"""The tasks of a snapshot of format 2."""

from typing import Any

import numpy as np

from headrace.stream.pipeline.pipeline import Pipeline


def migrate(state: dict[str, Any], pipeline: Pipeline) -> None:
    """They took errors to be independent, had one radius for all keys, and no calibration."""
    for task in state["tasks"].values():
        selector, blocks = task["selector"], {"total": 0.0, "count": 0}
        selector["overlap"] = {"labels": 0, "lag": 0.0, "products": 0.0, "squares": 0.0}
        selector["stacking"] = {"names": []}
        selector["drift"]["blocks"] = blocks
        for model in task["ensemble"].values():
            if "trial" in model:
                model["trial"] |= {"blocks": blocks, "over": False}
        task["latest"] = {"forecasts": {}}
        if "residuals" in (objective := task["objective"]):
            task["objective"] = _regression(objective, task["scores"]["trace"]["labels"])
        else:
            objective["calibration"] = {"tallies": {}}


def _regression(objective: dict[str, Any], labels: Any) -> dict[str, Any]:
    """Every key starts with the radius that they shared. The traced labels give the bounds."""
    residuals, radius = objective["residuals"], objective["radius"]
    size = float(residuals.mean() or 1) if len(residuals) else 1.0
    intervals = {
        "keys": {"ids": [], "columns": {}},
        "scores": residuals[residuals > 0] / size,
        "quantile": np.nan if radius is None else radius / size,
        "recent": np.tile([0, size], (min(len(residuals), 1), 1)),
    }
    bounds = {
        name: {"least": float((sign * labels).min(initial=np.inf)), "visits": 0}
        for name, sign in (("floor", 1), ("ceiling", -1))
    }
    extent = {"low": np.inf, "high": -np.inf, "labels": 0}
    return {"intervals": intervals, "bounds": bounds, "extent": extent}
