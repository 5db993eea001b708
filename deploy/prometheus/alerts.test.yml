# Beside what fires an alert, each test has what must not.
rule_files: [alerts.yml]
tests:
  - name: a provider is down on one of its workers, and another only for a moment
    interval: 1m
    input_series:
      - series: bellwire_provider_down{provider="ios", instance="a"}
        values: 1x10
      - series: bellwire_provider_down{provider="ios", instance="b"}
        values: 0x10
      - series: bellwire_provider_down{provider="mail", instance="a"}
        values: 0 0 0 0 0 1 0
    alert_rule_test:
      - eval_time: 5m
        alertname: BellwireProviderDown
        exp_alerts:
          - exp_labels: {severity: page, provider: ios}
            exp_annotations:
              summary: ios is down, and its messages are held

  - name: one pause is forgotten, and another is lifted
    interval: 1m
    input_series:
      - series: bellwire_backlog{stage="route", provider="ios", state="paused"}
        values: 9x70
      - series: bellwire_backlog{stage="route", provider="mail", state="paused"}
        values: 9x50 0x20
    alert_rule_test:
      - eval_time: 65m
        alertname: BellwireLongPause
        exp_alerts:
          - exp_labels: {severity: ticket, provider: ios}
            exp_annotations:
              summary: A pause has held messages for ios for an hour

  - name: a dead wave
    interval: 1m
    input_series:
      - series: bellwire_provider_dead_wave{provider="ios"}
        values: 0 1
      - series: bellwire_provider_dead_wave{provider="mail"}
        values: 0 0
    alert_rule_test:
      - eval_time: 1m
        alertname: BellwireDeadWave
        exp_alerts:
          - exp_labels: {severity: page, provider: ios}
            exp_annotations:
              summary: ios calls nearly every address dead

  - name: two api processes show one wait; bulk and the store may wait
    interval: 1m
    input_series:
      - series: bellwire_backlog_age_seconds{stage="deliver", provider="ios", lane="urgent", state="waiting", instance="a"}
        values: 20x5
      - series: bellwire_backlog_age_seconds{stage="deliver", provider="ios", lane="urgent", state="waiting", instance="b"}
        values: 20x5
      - series: bellwire_backlog_age_seconds{stage="deliver", provider="mail", lane="bulk", state="waiting"}
        values: 900x5
      - series: bellwire_backlog_age_seconds{stage="store", lane="urgent", state="waiting"}
        values: 20x5
    alert_rule_test:
      - eval_time: 2m
        alertname: BellwireUrgentWaits
        exp_alerts:
          - exp_labels: {severity: page, stage: deliver, provider: ios}
            exp_annotations:
              summary: Urgent messages wait at deliver

  - name: a provider with no worker has stalled, and a busy one has not
    interval: 1m
    input_series:
      - series: bellwire_backlog_age_seconds{stage="deliver", provider="mail", state="waiting"}
        values: 0+60x15
      - series: bellwire_backlog_age_seconds{stage="deliver", provider="ios", state="waiting"}
        values: 0+60x15
      - series: bellwire_provider_outcomes_total{provider="ios", status="accepted"}
        values: 0+100x15
    alert_rule_test:
      - eval_time: 12m
        alertname: BellwireSendingStalled
        exp_alerts:
          - exp_labels: {severity: page, provider: mail}
            exp_annotations:
              summary: Work waits for mail, and none is being done

  - name: the store is behind, and a paced campaign is not
    interval: 1m
    input_series:
      - series: bellwire_backlog_age_seconds{stage="store", state="waiting"}
        values: 0+60x15
      - series: bellwire_backlog_age_seconds{stage="campaigns", state="waiting"}
        values: 0+60x15
    alert_rule_test:
      - eval_time: 12m
        alertname: BellwireStageBehind
        exp_alerts:
          - exp_labels: {severity: page, stage: store}
            exp_annotations:
              summary: The store stage is over five minutes behind

  - name: a large share fails; a small share and a handful do not count
    interval: 1m
    input_series:
      - series: bellwire_provider_outcomes_total{provider="ios", status="failed"}
        values: 0+40x20
      - series: bellwire_provider_outcomes_total{provider="ios", status="accepted"}
        values: 0+60x20
      - series: bellwire_provider_outcomes_total{provider="android", status="failed"}
        values: 0+10x20
      - series: bellwire_provider_outcomes_total{provider="android", status="accepted"}
        values: 0+90x20
      - series: bellwire_provider_outcomes_total{provider="mail", status="failed"}
        values: 0+1x20
    alert_rule_test:
      - eval_time: 20m
        alertname: BellwireManyFailures
        exp_alerts:
          - exp_labels: {severity: ticket, provider: ios}
            exp_annotations:
              summary: Over a quarter of ios's messages fail or expire

  - name: a lasting diversion, and a past one
    interval: 1m
    input_series:
      - series: bellwire_provider_diverted_total{provider="texts"}
        values: 0+5x15
      - series: bellwire_provider_diverted_total{provider="mail"}
        values: 0 5x14
    alert_rule_test:
      - eval_time: 15m
        alertname: BellwireStandbyInUse
        exp_alerts:
          - exp_labels: {severity: ticket, provider: texts}
            exp_annotations:
              summary: texts keeps handing messages to its partner

  - name: a new dead letter, and old ones
    interval: 1m
    input_series:
      - series: bellwire_dead_letters_total{group="route.rest"}
        values: 0 0 1
      - series: bellwire_dead_letters_total{group="route.urgent"}
        values: 9 9 9
    alert_rule_test:
      - eval_time: 2m
        alertname: BellwireDeadLetters
        exp_alerts:
          - exp_labels: {severity: ticket, group: route.rest}
            exp_annotations:
              summary: route.rest is setting records aside

  - name: one of our processes is down
    interval: 1m
    input_series:
      - series: up{job="bellwire", instance="a"}
        values: 0x10
      - series: up{job="other", instance="b"}
        values: 0x10
    alert_rule_test:
      - eval_time: 6m
        alertname: BellwireProcessDown
        exp_alerts:
          - exp_labels: {severity: ticket, job: bellwire, instance: a}
            exp_annotations:
              summary: a does not answer

  - name: one process has lost the store
    interval: 1m
    input_series:
      - series: bellwire_dependency_up{dependency="store", instance="a"}
        values: 0x5
      - series: bellwire_dependency_up{dependency="store", instance="b"}
        values: 1x5
      - series: bellwire_dependency_up{dependency="log", instance="a"}
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: BellwireDependencyDown
        exp_alerts:
          - exp_labels: {severity: page, dependency: store}
            exp_annotations:
              summary: A process cannot reach the store

  - name: the backlog goes missing
    interval: 1m
    input_series:
      - series: bellwire_backlog{stage="intake"}
        values: 0 0 0 0 stale
    alert_rule_test:
      - {eval_time: 3m, alertname: BellwireBacklogUnknown, exp_alerts: []}
      - eval_time: 7m
        alertname: BellwireBacklogUnknown
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No process reports the backlog, so alerts and autoscalers are blind

  - name: the API fails; probes and callers' mistakes do not count
    interval: 1m
    input_series:
      - series: bellwire_http_requests_total{route="/v1/notifications", status="503"}
        values: 0+10x10
      - series: bellwire_http_requests_total{route="/v1/notifications", status="202"}
        values: 0+90x10
      - series: bellwire_http_requests_total{route="/readyz", status="503"}
        values: 0+10x10
      - series: bellwire_http_requests_total{route="/v1/contacts", status="422"}
        values: 0+10x10
    alert_rule_test:
      - eval_time: 10m
        alertname: BellwireApiErrors
        exp_alerts:
          - exp_labels: {severity: page, route: /v1/notifications}
            exp_annotations:
              summary: Over 5% of calls to /v1/notifications fail

  - name: a refused configuration
    interval: 1m
    input_series:
      - series: bellwire_config_refused
        values: 0 1x10
    alert_rule_test:
      - {eval_time: 3m, alertname: BellwireConfigRefused, exp_alerts: []}
      - eval_time: 7m
        alertname: BellwireConfigRefused
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: A change of the configuration was refused
