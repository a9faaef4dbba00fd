# promtool test rules deploy/prometheus/rules_test.yml
# The clock starts at 0, so a fault in the tenth minute has the timestamp 600.
rule_files:
  - rules.yml

tests:
  - name: one failure fires at once, outlives its pod, and ends
    interval: 1m
    input_series:
      - series: tlsmedic_last_fault_timestamp_seconds{job="ci", instance="a", host="blob.test", kind="wrong_certificate", impact="failed"}
        values: _x10 600 stale
    alert_rule_test:
      - {alertname: TLSFaultFailedClient, eval_time: 9m}
      - alertname: TLSFaultFailedClient
        eval_time: 10m
        exp_alerts: &failed
          - exp_labels: {severity: warning, job: ci, host: blob.test, kind: wrong_certificate}
            exp_annotations:
              summary: A client of blob.test failed on wrong_certificate.
              runbook_url: https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#wrong_certificate
      - {alertname: TLSFaultFailedClient, eval_time: 39m, exp_alerts: *failed}
      - {alertname: TLSFaultFailedClient, eval_time: 41m}

  - name: healed, suspect and harmless faults are no failures
    interval: 1m
    input_series:
      - series: tlsmedic_last_fault_timestamp_seconds{job="ci", instance="a", host="get.test", kind="bad_record_mac", impact="healed"}
        values: 1x60
      - series: tlsmedic_last_fault_timestamp_seconds{job="ci", instance="b", host="get.test", kind="bad_record_mac", impact="healed"}
        values: 2x60
      - series: tlsmedic_last_fault_timestamp_seconds{job="ci", instance="a", host="odd.test", kind="dns_stray_record", impact="suspect"}
        values: 1x60
      - series: tlsmedic_last_fault_timestamp_seconds{job="ci", instance="a", host="corp.test", kind="untrusted_certificate", impact="harmless"}
        values: 1x60
    alert_rule_test:
      - {alertname: TLSFaultFailedClient, eval_time: 5m}
      - alertname: TLSFaultHealed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: info, job: ci, host: get.test, kind: bad_record_mac}
            exp_annotations:
              summary: tlsmedic healed bad_record_mac on get.test. Clients that do not use it may be failing.
              runbook_url: https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#bad_record_mac
      - alertname: TLSFaultSuspected
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: info, job: ci, host: odd.test, kind: dns_stray_record}
            exp_annotations:
              summary: tlsmedic saw dns_stray_record on odd.test, though no client is known to have failed.
              runbook_url: https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#dns_stray_record
      - {alertname: TLSFaultHealed, eval_time: 31m}
      - {alertname: TLSFaultSuspected, eval_time: 31m}

  - name: a host that keeps failing is critical, and one that failed once is not
    interval: 1m
    input_series:
      - series: tlsmedic_handshakes_total{job="ci", instance="a", host="down.test", result="timeout"}
        values: 0+45x20
      - series: tlsmedic_handshakes_total{job="ci", instance="b", host="down.test", result="ok"}
        values: 0+15x20
      - series: tlsmedic_last_fault_timestamp_seconds{job="ci", instance="a", host="down.test", kind="handshake_failed", impact="failed"}
        values: 0+60x20
      - series: tlsmedic_handshakes_total{job="ci", instance="a", host="once.test", result="reset"}
        values: 0 1x20
      - series: tlsmedic_last_fault_timestamp_seconds{job="ci", instance="a", host="once.test", kind="handshake_failed", impact="failed"}
        values: _ 60x20
      - series: tlsmedic_handshakes_total{job="ci", instance="a", host="ssh.test", result="not_tls"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: TLSHostFailing, eval_time: 9m}
      - alertname: TLSHostFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: ci, host: down.test, kind: handshake_failed}
            exp_annotations:
              summary: 75% of connections to down.test fail, with handshake_failed.
              runbook_url: https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#handshake_failed
    promql_expr_test:
      - expr: round(job_host:tlsmedic_handshake_failures:ratio_rate5m * 100)
        eval_time: 12m
        exp_samples:
          - {labels: '{job="ci", host="down.test"}', value: 75}

  - name: damage with three hosts points at the instance
    interval: 1m
    input_series:
      - {series: 'tlsmedic_last_finding_timestamp_seconds{job="ci", instance="a", host="1.test", kind="bad_record_mac"}', values: 1x70}
      - {series: 'tlsmedic_last_finding_timestamp_seconds{job="ci", instance="a", host="2.test", kind="bad_record_mac"}', values: 1x70}
      - {series: 'tlsmedic_last_finding_timestamp_seconds{job="ci", instance="a", host="3.test", kind="bad_record_mac"}', values: 1x70}
      - {series: 'tlsmedic_last_finding_timestamp_seconds{job="ci", instance="b", host="1.test", kind="bad_record_mac"}', values: 1x70}
      - {series: 'tlsmedic_last_finding_timestamp_seconds{job="ci", instance="b", host="2.test", kind="bad_record_mac"}', values: 1x70}
      - {series: 'tlsmedic_last_finding_timestamp_seconds{job="ci", instance="b", host="3.test", kind="dns_failure"}', values: 1x70}
    alert_rule_test:
      - alertname: TLSLinkDamagesRecords
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: ci, instance: a}
            exp_annotations:
              summary: a saw damaged records with 3 hosts in an hour, so the likely cause is its own link, or that of an agent that reports to it.
              runbook_url: https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#bad_record_mac
      - {alertname: TLSLinkDamagesRecords, eval_time: 65m}

  - name: a certificate near its end fires until it is renewed
    interval: 1m
    input_series:
      - {series: 'tlsmedic_certificate_expiry_timestamp_seconds{job="ci", instance="a", host="soon.test"}', values: 172860x20}
      - {series: 'tlsmedic_certificate_expiry_timestamp_seconds{job="ci", instance="b", host="soon.test"}', values: _x10 7776000x10}
      - {series: 'tlsmedic_certificate_expiry_timestamp_seconds{job="ci", instance="a", host="gone.test"}', values: 0x20}
    alert_rule_test:
      - alertname: TLSCertificateExpiresSoon
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, job: ci, host: soon.test}
            exp_annotations:
              summary: The certificate of soon.test expires in 2d 0h 0m 0s.
              runbook_url: https://github.com/tlsmedic/tlsmedic/blob/main/docs/findings.md#expired_certificate
      - {alertname: TLSCertificateExpiresSoon, eval_time: 11m}

  - name: fault rates and latency are summed over instances
    interval: 1m
    input_series:
      - {series: 'tlsmedic_faults_total{job="ci", instance="a", kind="bad_record_mac", impact="healed"}', values: 0+60x10}
      - {series: 'tlsmedic_faults_total{job="ci", instance="b", kind="bad_record_mac", impact="healed"}', values: 0+120x10}
      - {series: 'tlsmedic_handshake_duration_seconds_bucket{job="ci", instance="a", le="1"}', values: 0+60x10}
      - {series: 'tlsmedic_handshake_duration_seconds_bucket{job="ci", instance="a", le="+Inf"}', values: 0+60x10}
    promql_expr_test:
      - expr: round(job_kind_impact:tlsmedic_faults:rate5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{job="ci", kind="bad_record_mac", impact="healed"}', value: 3}
      - expr: round(job:tlsmedic_handshake_duration_seconds:p95_5m * 100)
        eval_time: 10m
        exp_samples:
          - {labels: '{job="ci"}', value: 95}
