rule_files: [prometheus-alerts.yml]
evaluation_interval: 1m
tests:
  - name: an error fires once it has lasted, and a passing one does not
    interval: 1m
    input_series:
      - {series: 'condor_dedicated_findings{id="negotiator-missing",severity="error",instance="a"}', values: 1x60}
      - {series: 'condor_dedicated_findings{id="claims-lost",severity="error",instance="a"}', values: 1x5 stale}
      - {series: 'condor_dedicated_findings{id="resources-busy",severity="info",instance="a"}', values: 1x60}
    alert_rule_test:
      - {alertname: CondorDedicatedError, eval_time: 10m}
      - alertname: CondorDedicatedError
        eval_time: 16m
        exp_alerts:
          - exp_labels: {id: negotiator-missing, severity: critical, instance: a}
            exp_annotations:
              summary: negotiator-missing keeps parallel jobs from starting on a
              description: "For the cause and the fix, run there: condor-dedicated doctor"

  - name: a warning outlasts a roll-out before it fires
    interval: 1m
    input_series:
      - {series: 'condor_dedicated_findings{id="policy-drift",severity="warning",instance="a"}', values: 1x180}
    alert_rule_test:
      - {alertname: CondorDedicatedWarning, eval_time: 1h}
      - {alertname: CondorDedicatedError, eval_time: 3h}
      - alertname: CondorDedicatedWarning
        eval_time: 3h
        exp_alerts:
          - exp_labels: {id: policy-drift, severity: warning, instance: a}
            exp_annotations:
              summary: policy-drift on a
              description: "For the cause and the fix, run there: condor-dedicated doctor"

  - name: doubt, a long wait and a stale file
    interval: 1m
    input_series:
      - {series: 'condor_dedicated_doctor_status{instance="a"}', values: 0x60}
      - {series: 'condor_dedicated_doctor_conclusive{instance="a"}', values: 1x10 0x50}
      - {series: 'condor_dedicated_oldest_wait_seconds{instance="a"}', values: 84600+60x60}
      - {series: 'condor_dedicated_doctor_last_run_timestamp_seconds{instance="a"}', values: 0+60x10 600x50}
    alert_rule_test:
      - {alertname: CondorDedicatedCannotTell, eval_time: 20m}
      - {alertname: CondorDedicatedLongWait, eval_time: 20m}
      - {alertname: CondorDedicatedStale, eval_time: 35m}
      - {alertname: CondorDedicatedAbsent, eval_time: 45m}
      - alertname: CondorDedicatedCannotTell
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: doctor on a cannot see all of the pool}
      - alertname: CondorDedicatedLongWait
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: A parallel job on a has been idle for over a day}
      - alertname: CondorDedicatedStale
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: doctor has not run on a for over 30 minutes}

  - name: no metrics at all
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: 1x60}
    alert_rule_test:
      - alertname: CondorDedicatedAbsent
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: No host exports the metrics of condor-dedicated doctor}
