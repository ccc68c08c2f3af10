"""Stands in for your batch job: fits a model to an earlier stream, and writes production.joblib."""

import joblib
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

import headrace

history = pd.DataFrame(headrace.Fleet(40, seed=1).readings(4000))
model = DecisionTreeRegressor(min_samples_leaf=100, random_state=0)
model.fit(history[["outdoor_temp", "indoor_temp"]], history["beta"])
joblib.dump(model, "production.joblib")
