# Example rules for Prometheus. Every replica reports the whole fleet's alarms, hence the `max`.
groups:
  - name: kafserve
    rules:
      - alert: SensorInAlarm
        expr: max by (session, kind) (kafserve_alarm_active) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.session }} is in alarm: {{ $labels.kind }}"
      - alert: KafserveCannotStore
        expr: sum(increase(kafserve_errors_total{code=~"store_.*"}[5m])) > 0
        labels:
          severity: critical
        annotations:
          summary: kafserve is refusing samples, as its store fails or is full
