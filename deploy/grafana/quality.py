"""The dashboard of how good the predictions are."""

from grafana_foundation_sdk.models.dashboard import VariableOption

from deploy.grafana.panels import board, curves, lines, marks, matrix, spans, stat, variable

PIPELINE = 'pipeline="$pipeline"'
REGRESSION = f'{PIPELINE}, task="$regression"'
CLASSIFICATION = f'{PIPELINE}, task="$classification"'
MODEL = f'{CLASSIFICATION}, model="$model"'


def rolling(metric, labels):
    return f"pipeline:headrace_rolling_{metric}{{{labels}}}"


def by_model(metric, labels):
    return {"{{model}}": rolling(metric, labels)}


def served(metric, labels=PIPELINE):
    return rolling(metric, f'{labels}, model="served"')


def rate_at_each_threshold(name):
    return f"sum by (class, threshold) ({rolling(name, MODEL)})"


def drifts(metric, by):
    return f"sum by ({by}) (increase({metric}{{{PIPELINE}}}[1m]))"


BASELINES = f'{PIPELINE}, model=~"last_label|running_mean|running_median|yesterday|last_week"'
baseline = f"min without (model) ({rolling('mae', BASELINES)})"
ROWS = {
    "Served now": [
        stat("MAE", "Of each regression task.", served("mae"), "none", "{{task}}", 6),
        stat(
            "Gain over the baseline",
            "How much lower the MAE is than that of the best baseline.",
            f"1 - {served('mae')} / ignoring (model) ({baseline} > 0)",
            *("percentunit", "{{task}}", 6),
        ),
        stat("Accuracy", "Of each classifier.", served("accuracy"), "percentunit", "{{task}}", 6),
        stat("AUC", "Of each classifier.", served("roc_auc"), "none", "{{task}}", 6),
    ],
    "Regression: $regression": [
        lines("Rolling MAE", "Lower is better.", by_model("mae", REGRESSION), "none", 12),
        lines("Rolling RMSE", "Lower is better.", by_model("rmse", REGRESSION), "none", 6),
        lines(
            "Interval coverage",
            "The share of labels inside the served interval, if the task has one.",
            {"covered": served("coverage", REGRESSION)},
            *("percentunit", 6),
        ),
    ],
    "Classification: $classification": [
        matrix(
            "Confusion matrix: $model",
            "Rows are actual classes, and columns predicted ones.",
            rolling("confusion", MODEL),
            *("actual", "predicted", 8),
        ),
        curves(
            "ROC curve: $model",
            "The positive class, or each class against the rest.",
            ("false positive rate", rate_at_each_threshold("false_positive_rate")),
            ("true positive rate", rate_at_each_threshold("true_positive_rate")),
            *("class", "threshold", 8),
        ),
        lines("Rolling AUC", "0.5 is chance.", by_model("roc_auc", CLASSIFICATION), "none"),
        *(
            lines(title, about, by_model(metric, CLASSIFICATION), unit)
            for title, about, metric, unit in [
                ("Accuracy", "The share of right decisions.", "accuracy", "percentunit"),
                ("Balanced accuracy", "Mean recall.", "balanced_accuracy", "percentunit"),
                ("Log loss", "Lower is better.", "log_loss", "none"),
            ]
        ),
    ],
    "Champions and drift": [
        spans(
            "Champion",
            "Each shard serves its own champion. The number counts the shards.",
            "{{task}}: {{model}}",
            f"sum by (task, model) (headrace_champion{{{PIPELINE}}}) > 0",
            width=12,
        ),
        lines(
            "Drift in the error",
            "Drifts a minute, over all shards.",
            {"{{task}}": drifts("headrace_drifts_total", "task")},
            width=6,
        ),
        lines(
            "Drift in features",
            "Drifts a minute, over all shards.",
            {"{{feature}}": drifts("headrace_feature_drifts_total", "feature")},
            width=6,
        ),
    ],
    "Anomalies": [
        lines(
            "Open episodes",
            "Keys that misbehave now. The live page and the alerts topic name them.",
            {"{{task}}": f"sum by (task) (headrace_anomaly_open_episodes{{{PIPELINE}}})"},
        ),
        lines(
            "Alerts",
            "Episodes opened a minute, by the kind of their first reason.",
            {"{{kind}}": drifts("headrace_anomaly_alerts_total", "kind")},
        ),
        lines(
            "Keys still learning",
            "Keys that are too new to judge.",
            {"{{task}}": f"sum by (task) (headrace_anomaly_learning_keys{{{PIPELINE}}})"},
        ),
    ],
}

SERVED = VariableOption(text="served", value="served")
VARIABLES = [
    variable("pipeline", "pipeline", "headrace_shards"),
    variable("regression", "task", f"headrace_rolling_absolute_error{{{PIPELINE}}}"),
    variable("classification", "task", f"headrace_rolling_confusion{{{PIPELINE}}}"),
    # Grafana forgets a choice that is not among the options, and there are none before the scores.
    variable("model", "model", f"headrace_rolling_scored{{{CLASSIFICATION}}}")
    .static_options([SERVED])
    .static_options_order("before")
    .current(SERVED),
]
DRIFT = marks("Drift", drifts("headrace_drifts_total", "task"), "Drift in {{task}}")
JSON = board("headrace-quality", "headrace: model quality", VARIABLES, ROWS, [DRIFT])
