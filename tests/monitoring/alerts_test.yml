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
  - name: revisions in good order raise nothing, and each trouble raises its own alert
    interval: 1m
    input_series:
      - {series: 'fabctl_standbys_behind{job="fabctl", instance="a"}', values: 0x10 1x5 0x43 1x60}
      - {series: 'fabctl_logs_diverged{job="fabctl", instance="a"}', values: 0x60 1x60}
      - {series: 'fabctl_replication_rejected_total{job="fabctl", instance="a"}', values: 3x90 4x30}
      # The first change is reverted on time, at 20 minutes.
      - {series: 'fabctl_confirm_deadline_timestamp_seconds{job="fabctl", instance="a"}', values: 1200x20 0x39 4200x60}
      - {series: 'fabctl_git_problem{job="fabctl", instance="a", reason="waiting"}', values: 1x20 0x100}
      - {series: 'fabctl_git_problem{job="fabctl", instance="a", reason="unsigned"}', values: 0x60 1x60}
      - {series: 'fabctl_git_problem{job="fabctl", instance="b", reason="unreachable"}', values: 1x121}
      - {series: 'fabctl_git_last_fetch_timestamp_seconds{job="fabctl", instance="b"}', values: 60x121}
      # It follows no branch.
      - {series: 'fabctl_git_problem{job="fabctl", instance="c", reason="unreachable"}', values: 0x121}
      - {series: 'fabctl_git_last_fetch_timestamp_seconds{job="fabctl", instance="c"}', values: 0x121}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 100m
        exp_samples:
          - {labels: '{alertname="FabctlStandbyBehind"}', value: 1}
          - {labels: '{alertname="FabctlLogsDiverged"}', value: 1}
          - {labels: '{alertname="FabctlReplicationRejected"}', value: 1}
          - {labels: '{alertname="FabctlRevertOverdue"}', value: 1}
          - {labels: '{alertname="FabctlCommitNotTaken"}', value: 1}
          - {labels: '{alertname="FabctlGitIsStale"}', value: 1}
  - name: a history that is not stored
    interval: 1m
    input_series:
      - {series: 'fabctl_history_failing{job="fabctl", instance="a"}', values: 0x10 1x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: FabricHistoryNotStored, exp_alerts: []}
      - eval_time: 30m
        alertname: FabricHistoryNotStored
        exp_alerts:
          - exp_labels: {job: fabctl, instance: a, severity: warning}
            exp_annotations: {summary: "a stores no events or counters; `fabctl status` there says why"}
  - name: a quarantine is brought to mind after a day
    interval: 5m
    input_series:
      - {series: 'fabctl_quarantined_ports{job="fabctl", instance="a"}', values: 2x330}
    alert_rule_test:
      - {eval_time: 23h, alertname: FabricHostsInQuarantine, exp_alerts: []}
      - eval_time: 25h
        alertname: FabricHostsInQuarantine
        exp_alerts:
          - exp_labels: {job: fabctl, severity: warning}
            exp_annotations: {summary: "Hosts of fabctl have been in quarantine for a day; `fabctl status` lists them"}
