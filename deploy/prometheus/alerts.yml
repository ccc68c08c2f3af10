groups:
  - name: headrace-alerts
    interval: 15s
    rules:
      # A threshold may rightly trade accuracy for a rare class, so a classifier must lose on both.
      - alert: HeadraceWorseThanBaseline
        expr: |
          (
            pipeline:headrace_rolling_mae{model="served"}
            > ignoring (model) 1.1 * min without (model) (pipeline:headrace_rolling_mae{model=~"last_label|running_mean|running_median|commonest_class|yesterday|last_week"})
            or
            1 - pipeline:headrace_rolling_accuracy{model="served"}
            > ignoring (model) 1.1 * (1 - max without (model) (pipeline:headrace_rolling_accuracy{model=~"last_label|running_mean|running_median|commonest_class|yesterday|last_week"}))
            and
            pipeline:headrace_rolling_balanced_accuracy{model="served"}
            < ignoring (model) max without (model) (pipeline:headrace_rolling_balanced_accuracy{model=~"last_label|running_mean|running_median|commonest_class|yesterday|last_week"})
          )
          and ignoring (model) pipeline:headrace_rolling_scored{model="served"} >= 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.task }} is served worse than by its best baseline"
          action: Check for a pinned or frozen champion. After bad labels, run `headrace state rollback`.

      - alert: HeadraceDrift
        expr: sum by (pipeline, task) (increase(headrace_drifts_total[10m])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pipeline }}: the error of {{ $labels.task }} has drifted"
          action: See which features drifted with it. If a sensor or the labels broke, fix the source; otherwise the models adapt.

      - alert: HeadraceLagGrowing
        expr: pipeline:headrace_lag_records > 1000 and deriv(pipeline:headrace_lag_records[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} is falling behind its topics"
          action: Add workers, up to one a shard; add shards with `headrace state reshard`; or drop the model that takes the most time.

      - alert: HeadraceNoEvents
        expr: pipeline:headrace_events:rate5m == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} has predicted nothing for 15 minutes"
          action: With no lag, check the producers and the topic's name. With lag, read the workers' logs.

      # A label with an unknown id is held for `wait` before it counts as unmatched.
      - alert: HeadraceLabelsNotMatching
        expr: |
          sum by (pipeline) (rate(headrace_labels_total{outcome=~"late|unmatched|wrong_partition|ambiguous|dropped"}[10m]))
          + clamp_min(sum by (pipeline) (deriv(headrace_held_labels[10m])), 0)
          > 0.1 * sum by (pipeline) (rate(headrace_labels_total{outcome=~"matched|early"}[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: many labels find no prediction"
          action: Read `/status`, which says whether their id, their key, `labels.wait` or `limits.waiting` is the cause.

      - alert: HeadraceManyRejections
        expr: |
          sum by (pipeline) (rate(headrace_rejected_total{kind!="repeat"}[5m]))
          > 0.05 * pipeline:headrace_events:rate5m
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} is rejecting many records"
          action: Read the reasons on the live page or in the rejected topic, then fix the producer or the pipeline.

      - alert: HeadraceModelFailing
        expr: |
          sum by (pipeline, task, model) (rate(headrace_model_errors_total[5m]))
          > on (pipeline) group_left () 0.01 * pipeline:headrace_events:rate5m
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: the model {{ $labels.model }} of {{ $labels.task }} is failing"
          action: Read its `last_error` at `/scores`, then fix or remove it. The other models go on.

      - alert: HeadraceSnapshotStale
        expr: min by (pipeline, partition) (headrace_snapshot_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: shard {{ $labels.partition }} has no recent snapshot"
          action: Look in the worker's log for failed commits. A restore relearns all since the last snapshot.

      - alert: HeadraceWorkerDown
        expr: up{job="headrace"} == 0 or absent(up{job="headrace"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.instance \"Every worker\" }} is down"
          action: Read its log and restart it. Other workers, if any, take over its shards.

      # A stopped container leaves the DNS, and `up` with it, so count the shards too.
      - alert: HeadraceShardsUnowned
        expr: sum by (pipeline) (headrace_shards) < max by (pipeline) (headrace_pipeline_shards)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}: some shards are on no worker that is scraped"
          action: Read `/readyz` on each worker, and check that Prometheus finds them all.

      - alert: HeadraceNotReady
        expr: min by (pipeline, instance) (headrace_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.instance }} is not ready"
          action: Read its `/readyz`, which gives the reason.

      - alert: HeadraceNeedsAttention
        expr: sum by (pipeline) (headrace_problems) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} has a problem with its data, its labels or a limit"
          action: Read `/status` or the live page, which give the cause and the remedy.

      - alert: HeadraceMetricLeftOut
        expr: max by (pipeline, metric) (headrace_left_out) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.metric }} is not exported in full"
          action: Raise `limits.series`, or spread the shards over more ports.

      - alert: HeadraceAnomaly
        expr: >
          sum by (pipeline, task) (headrace_anomaly_open_episodes) > 0
          or sum by (pipeline, task) (increase(headrace_anomaly_alerts_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.task }} has found a key that misbehaves"
          action: Read the live page or the alerts topic, which give the key and the reasons.
