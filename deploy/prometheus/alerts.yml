# docs/runbook.md has a section for each alert, under its name.
groups:
  - name: bellwire-sending
    rules:
      - alert: BellwireProviderDown
        expr: max by (provider) (bellwire_provider_down) == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.provider }} is down, and its messages are held"

      - alert: BellwireDeadWave
        expr: max by (provider) (bellwire_provider_dead_wave) == 1
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.provider }} calls nearly every address dead"

      - alert: BellwireUrgentWaits
        expr: >-
          max by (stage, provider) (bellwire_backlog_age_seconds{
          lane="urgent", state="waiting", stage=~"intake|route|deliver"}) > 10
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Urgent messages wait at {{ $labels.stage }}"

      # Bulk and campaigns are paced, so they wait by design. It is a fault only if nothing moves.
      - alert: BellwireSendingStalled
        expr: >-
          max by (provider) (bellwire_backlog_age_seconds{stage="deliver", state="waiting"}) > 300
          unless sum by (provider) (rate(bellwire_provider_outcomes_total[5m])) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Work waits for {{ $labels.provider }}, and none is being done"

      - alert: BellwireLongPause
        expr: max by (provider) (bellwire_backlog{state="paused"}) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "A pause has held messages for {{ $labels.provider }} for an hour"

      - alert: BellwireStageBehind
        expr: >-
          max by (stage) (bellwire_backlog_age_seconds{
          stage=~"intake|callbacks|receipts|store", state="waiting"}) > 300
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "The {{ $labels.stage }} stage is over five minutes behind"

      - alert: BellwireManyFailures
        expr: >-
          sum by (provider) (rate(bellwire_provider_outcomes_total{status=~"failed|expired"}[15m]))
          > 0.25 * sum by (provider) (rate(bellwire_provider_outcomes_total{status=~"accepted|failed|expired"}[15m]))
          and sum by (provider) (increase(bellwire_provider_outcomes_total{status=~"failed|expired"}[15m])) > 20
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Over a quarter of {{ $labels.provider }}'s messages fail or expire"

      - alert: BellwireStandbyInUse
        expr: sum by (provider) (rate(bellwire_provider_diverted_total[5m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.provider }} keeps handing messages to its partner"

      - alert: BellwireDeadLetters
        expr: sum by (group) (increase(bellwire_dead_letters_total[15m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.group }} is setting records aside"

  - name: bellwire-processes
    rules:
      - alert: BellwireProcessDown
        expr: up{job="bellwire"} == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: BellwireDependencyDown
        expr: min by (dependency) (bellwire_dependency_up) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "A process cannot reach the {{ $labels.dependency }}"

      - alert: BellwireBacklogUnknown
        expr: absent(bellwire_backlog)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No process reports the backlog, so alerts and autoscalers are blind

      - alert: BellwireApiErrors
        expr: >-
          sum by (route) (rate(bellwire_http_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
          > 0.05 * sum by (route) (rate(bellwire_http_requests_total[5m]))
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Over 5% of calls to {{ $labels.route }} fail"

      - alert: BellwireConfigRefused
        expr: max(bellwire_config_refused) == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: A change of the configuration was refused
