# Prometheus alert rules for fabctl. They expect one job for each subnet, with a name that starts with "fabctl", and
# every manager of that subnet among its targets.
groups:
  - name: fabctl-managers
    rules:
      - alert: FabctlDown
        expr: up{job=~"fabctl.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The manager at {{ $labels.instance }} does not answer"
      - alert: FabricHasNoMaster
        expr: count by (job) (up{job=~"fabctl.*"}) unless on (job) (fabctl_role{role=~"master|observer"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No manager of {{ $labels.job }} is master, so new connections fail"
      - alert: FabricHasSeveralMasters
        expr: sum by (job) (fabctl_role{role="master"}) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has several masters; check that they share an SM_Key and reach each other"
      - alert: FabctlManagersDisagree
        expr: count by (job) (count by (job, digest) (fabctl_info)) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The managers of {{ $labels.job }} run different files, so a failover would change the fabric"
      - alert: FabctlFailing
        expr: fabctl_sync{state="failing"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot bring the fabric in line; see `fabctl status`"
      - alert: FabctlWaitsForOperator
        expr: fabctl_paused + fabctl_partitions_held > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is holding changes back until `fabctl resume`"
      - alert: FabctlThrottlesQueries
        expr: rate(fabctl_sa_throttled_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A host is flooding the subnet administrator at {{ $labels.instance }}"

  - name: fabctl-revisions
    rules:
      - alert: FabctlStandbyBehind
        expr: fabctl_standbys_behind > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A standby of {{ $labels.job }} may lack the last revision; see `fabctl status` on the master"
      - alert: FabctlLogsDiverged
        expr: fabctl_logs_diverged > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The logs of {{ $labels.job }} have diverged; nothing is granted until `fabctl resume --keep-log`"
      - alert: FabctlReplicationRejected
        expr: increase(fabctl_replication_rejected_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has rejected messages about its log; check the managers' key files"
      - alert: FabctlRevertOverdue
        expr: max by (job) (time() - (fabctl_confirm_deadline_timestamp_seconds > 0)) > 120
        labels: {severity: critical}
        annotations:
          summary: "A change to {{ $labels.job }} was neither confirmed nor reverted in time; see `fabctl status`"
      - alert: FabctlCommitNotTaken
        expr: max by (job, reason) (fabctl_git_problem{reason!~"unreachable|waiting"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The tip of the branch of {{ $labels.job }} is {{ $labels.reason }}, and so not in force"
      - alert: FabctlGitIsStale
        expr: >
          time() - fabctl_git_last_fetch_timestamp_seconds > 1800
          and ignoring (reason) fabctl_git_problem{reason="unreachable"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot fetch its branch, so new commits do not reach it"
      - alert: FabricHostsInQuarantine
        expr: max by (job) (fabctl_quarantined_ports) > 0
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "Hosts of {{ $labels.job }} have been in quarantine for a day; `fabctl status` lists them"

  - name: fabctl-fabric
    rules:
      - alert: FabricRoutesUnsound
        expr: fabctl_findings{kind=~"route-unreachable|credit-loop", severity="error"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The routes of {{ $labels.job }} have a fault: {{ $labels.kind }}"
      - alert: FabricDrift
        expr: fabctl_findings{kind!~"route-unreachable|credit-loop", severity="error"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} differs from its file: {{ $value }} of kind {{ $labels.kind }}"
      - alert: FabricLinkErrors
        expr: fabctl_link_over_threshold == 1
        labels: {severity: warning}
        annotations:
          summary: "The link from {{ $labels.port }} to {{ $labels.peer }} is over a threshold; reseat or replace it"
      - alert: FabricLinksOutOfService
        expr: fabctl_holds{cause!="operator"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} links are out of service for {{ $labels.cause }}; `fabctl status` has the evidence"
      - alert: FabricCountersUnread
        expr: fabctl_health_ports_silent > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} ports of {{ $labels.job }} give no counters, so their health is unknown"
      - alert: FabricHistoryNotStored
        expr: fabctl_history_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} stores no events or counters; `fabctl status` there says why"

  # For `fabctl audit --format prometheus` and a textfile collector.
  - name: fabctl-audit
    rules:
      - alert: FabricAuditFoundDrift
        expr: fabctl_audit_findings{severity="error"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The audit on {{ $labels.instance }} found {{ $value }} of kind {{ $labels.kind }}"
      - alert: FabricAuditIsStale
        expr: time() - fabctl_audit_timestamp_seconds > 26 * 3600  # fabctl-audit.timer runs once a night
        labels: {severity: warning}
        annotations:
          summary: "No audit has finished on {{ $labels.instance }} for more than a day"
