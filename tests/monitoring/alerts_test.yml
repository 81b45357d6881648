# For `promtool test rules`: the master dies after ten minutes, and the standby does not take over.
rule_files: [../../contrib/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="fabctl", instance="a"}', values: 1+0x10 0+0x10}
      - {series: 'up{job="fabctl", instance="b"}', values: 1+0x21}
      - {series: 'fabctl_role{job="fabctl", instance="a", role="master"}', values: 1+0x10 stale}
      - {series: 'fabctl_role{job="fabctl", instance="b", role="master"}', values: 0+0x21}
      - {series: 'fabctl_role{job="fabctl", instance="b", role="standby"}', values: 1+0x21}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 9m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FabctlDown"}', value: 1}
          - {labels: '{alertname="FabricHasNoMaster"}', value: 1}
  - name: a nightly audit is stale only once it has missed a night
    interval: 5m
    input_series:
      - {series: 'fabctl_audit_timestamp_seconds{instance="mgmt1"}', values: 0x330}
    alert_rule_test:
      - {eval_time: 25h, alertname: FabricAuditIsStale, exp_alerts: []}
      - eval_time: 27h
        alertname: FabricAuditIsStale
        exp_alerts:
          - exp_labels: {instance: mgmt1, severity: warning}
            exp_annotations: {summary: No audit has finished on mgmt1 for more than a day}
