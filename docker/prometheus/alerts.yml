groups:
  - name: vino
    rules:
      - alert: VinoDown
        expr: up{job="vino"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      - alert: VinoStoreFailing
        expr: increase(vino_store_errors_total[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "Redis is unreachable or full"}
      - alert: VinoServerErrors
        # A report answers 503 for as long as its bank is being fitted.
        expr: sum(rate(vino_requests_total{status=~"5..", route!~".*/report"}[5m])) / sum(rate(vino_requests_total[5m])) > 0.02
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 2% of requests fail"}
      - alert: VinoFitsFailing
        expr: increase(vino_fits_total{outcome="failed"}[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A bank could not be fitted; the log has the cause"}
      - alert: VinoOverloaded
        expr: rate(vino_rejections_total{reason="overload"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Requests are being turned away; add a replica"}
      - alert: VinoQueueSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(vino_stage_seconds_bucket{stage="queue"}[5m]))) > 10
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One job in ten waits over 10 s for the model"}
