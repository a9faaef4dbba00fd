groups:
  - name: tlsmedic.records
    rules:
      - record: job_host_result:tlsmedic_handshakes:rate5m
        expr: sum by (job, host, result) (rate(tlsmedic_handshakes_total[5m])) > 0

      - record: job_host:tlsmedic_handshake_failures:ratio_rate5m
        expr: |
          sum by (job, host) (job_host_result:tlsmedic_handshakes:rate5m{result!~"ok|not_tls"})
          /
          sum by (job, host) (job_host_result:tlsmedic_handshakes:rate5m)

      - record: job_kind_impact:tlsmedic_faults:rate5m
        expr: sum by (job, kind, impact) (rate(tlsmedic_faults_total[5m]))

      - record: job:tlsmedic_handshake_duration_seconds:p95_5m
        expr: histogram_quantile(0.95, sum by (job, le) (rate(tlsmedic_handshake_duration_seconds_bucket[5m])))

  # A single fault must fire, even on a host's first connection, where increase()
  # has no earlier sample to go by. So these rules read the time of the last
  # fault, and max_over_time remembers it after a short-lived pod has gone.
  - name: tlsmedic.alerts
    rules:
      - alert: TLSFaultFailedClient
        expr: time() - max by (job, host, kind) (max_over_time(tlsmedic_last_fault_timestamp_seconds{impact="failed"}[30m])) < 30 * 60
        labels:
          severity: warning
        annotations:
          summary: "A client of {{ $labels.host }} failed on {{ $labels.kind }}."
          runbook_url: "https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#{{ $labels.kind }}"

      - alert: TLSFaultHealed
        expr: time() - max by (job, host, kind) (max_over_time(tlsmedic_last_fault_timestamp_seconds{impact="healed"}[30m])) < 30 * 60
        labels:
          severity: info
        annotations:
          summary: "tlsmedic healed {{ $labels.kind }} on {{ $labels.host }}. Clients that do not use it may be failing."
          runbook_url: "https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#{{ $labels.kind }}"

      - alert: TLSFaultSuspected
        expr: time() - max by (job, host, kind) (max_over_time(tlsmedic_last_fault_timestamp_seconds{impact="suspect"}[30m])) < 30 * 60
        labels:
          severity: info
        annotations:
          summary: "tlsmedic saw {{ $labels.kind }} on {{ $labels.host }}, though no client is known to have failed."
          runbook_url: "https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#{{ $labels.kind }}"

      # The second clause gives the alert a kind, and so a section to link to.
      - alert: TLSHostFailing
        expr: |
          (job_host:tlsmedic_handshake_failures:ratio_rate5m{host!="other"} > 0.5)
          * on (job, host) group_right
          group by (job, host, kind) (time() - max_over_time(tlsmedic_last_fault_timestamp_seconds{impact="failed"}[5m]) < 5 * 60)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of connections to {{ $labels.host }} fail, with {{ $labels.kind }}."
          runbook_url: "https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#{{ $labels.kind }}"

      - alert: TLSLinkDamagesRecords
        expr: count by (job, instance) (time() - max_over_time(tlsmedic_last_finding_timestamp_seconds{kind="bad_record_mac"}[1h]) < 60 * 60) >= 3
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} saw damaged records with {{ $value }} hosts in an hour, so the likely cause is its own link, or that of an agent that reports to it."
          runbook_url: "https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#bad_record_mac"

      # max, so that an instance that has not met the renewed certificate yet does not keep this firing.
      - alert: TLSCertificateExpiresSoon
        expr: 0 < max by (job, host) (max_over_time(tlsmedic_certificate_expiry_timestamp_seconds[1h])) - time() < 7 * 86400
        labels:
          severity: warning
        annotations:
          summary: "The certificate of {{ $labels.host }} expires in {{ $value | humanizeDuration }}."
          runbook_url: "https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#expired_certificate"
