"""A stream whose names are long and alike, with every kind of panel."""

import random

from headrace.stream.pipeline.pipeline import Pipeline

KEYS = [f"3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b{n:02x}" for n in range(10)]
CLASSES = [
    f"compressor_bearing_wear_stage_{stage}_needs_a_visit" for stage in ("one", "two", "six")
]
MODELS = [f"ridge_on_weather_and_occupancy_version_{n}" for n in (1, 2)]
FEATURE = "condenser_outlet_temperature_celsius"

PIPELINE = Pipeline.from_dict(
    {
        "name": "northern-district-heating-substations",
        "input": {"key": "key", "time": "time"},
        "features": {FEATURE: "number"},
        "tasks": {
            "electrical_load_kilowatts": {
                "kind": "regression",
                "horizon": ["10m", "30m", "1h"],
                "interval": 0.9,
                "models": {MODELS[0]: {"type": "ridge"}, MODELS[1]: {"type": "hoeffding_tree"}},
            },
            "maintenance_state": {
                "kind": "classification",
                "models": {"logistic_regression_on_all_sensors": {"type": "logistic", "rate": 0.1}},
            },
            "condenser_watch": {"kind": "anomaly", "fields": [FEATURE]},
        },
    }
)


def readings(count):
    """The first key's sensor jumps near the end."""
    draw = random.Random(1)
    for number in range(count):
        unit, x = number % len(KEYS), draw.gauss(0, 1)
        yield {
            "key": KEYS[unit],
            "time": 1_700_000_000 + 60 * number,
            FEATURE: x + 30 * (unit == 0 and number > count - 100),
            "electrical_load_kilowatts": 20 + unit + number // 10 % 12 + draw.gauss(0, 0.5),
            "maintenance_state": CLASSES[(x > -0.5) + (x > 0.5)],
        }
