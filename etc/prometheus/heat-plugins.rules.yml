# Sample alerts for the metrics of `heat-plugins supervise --metrics`. Name this file in
# Prometheus's rule_files, and change the times and severities to suit.
groups:
  - name: heat-plugins
    rules:
      - alert: HeatPluginsCanaryWaiting
        expr: heat_plugins_needs{what="continue"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The canary of {{ $labels.resource }} in {{ $labels.stack }} is waiting"
          description: >-
            Look at it, and then run `heat-plugins stack continue {{ $labels.stack }}` or
            `heat-plugins stack stop {{ $labels.stack }}`.

      - alert: HeatPluginsApprovalWaiting
        # By default before_release gives up after 15 minutes.
        expr: heat_plugins_needs{what="approve"} == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "A member of {{ $labels.resource }} in {{ $labels.stack }} waits for approval"
          description: >-
            `heat-plugins members list {{ $labels.stack }}` names it, and
            `heat-plugins members approve` lets it go.

      - alert: HeatPluginsRepairGaveUp
        expr: heat_plugins_needs{what="repair"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.resource }} in {{ $labels.stack }} is not being repaired"
          description: >-
            Every step has been tried, or too many members are unhealthy.
            `heat-plugins members list {{ $labels.stack }}` shows which.

      - alert: HeatPluginsOperationStalled
        expr: heat_plugins_stack_stalled == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The engine that was working on {{ $labels.stack }} has died"
          description: The supervisor has not been able to resume it. Its log says why.

      - alert: HeatPluginsOperationSilent
        expr: >-
          time() - heat_plugins_stack_last_event_timestamp_seconds > 3600
          and on (instance, stack_id) heat_plugins_stack_status{status=~".*_IN_PROGRESS"}
          unless on (instance, stack_id) heat_plugins_needs{what=~"continue|approve"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.stack }} is in progress, and has had no event for an hour"
          description: "`heat-plugins members list {{ $labels.stack }}` shows what it waits for."

      - alert: HeatPluginsSupervisorBehind
        expr: time() - heat_plugins_last_round_timestamp_seconds > 900
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The supervisor has not completed a round for 15 minutes
          description: Nothing is resumed or repaired, and the other metrics are out of date.
