# For `promtool test rules`: a full but healthy cache raises nothing, and each trouble its alert.
---
rule_files: [../../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="vsockv"}', values: 1x30}
      - {series: vsockv_shim_ready, values: 1x27 0 1 1}
      - {series: 'vsockv_shim_links{state="up"}', values: 4x30}
      - {series: vsockv_shim_links_opened_total, values: 4x20 8x9}
      - {series: vsockv_shim_refused_connections_total, values: 0x27 5x2}
      - {series: 'vsockv_shim_round_trip_seconds_bucket{le="0.001024"}', values: 0+1000x30}
      - {series: 'vsockv_shim_round_trip_seconds_bucket{le="1.048576"}', values: 0+1001x30}
      - {series: 'vsockv_shim_round_trip_seconds_bucket{le="+Inf"}', values: 0+1001x30}
      - {series: vsockv_server_uptime_seconds, values: 0+60x30}
      - {series: vsockv_server_script_busy, values: 0x30}
      - {series: vsockv_server_storage_failing, values: 0x27 1 0 0}
      - {series: vsockv_server_memory_used_bytes, values: 100x30}
      - {series: vsockv_server_memory_limit_bytes, values: 100x30}
      - {series: vsockv_server_evicted_keys_total, values: 0+10x30}
      - {series: 'vsockv_server_memory_used_bytes{instance="unlimited"}', values: 100x30}
      - {series: 'vsockv_server_memory_limit_bytes{instance="unlimited"}', values: 0x30}
      - {series: vsockv_server_memory_resident_bytes, values: 120x30}
      - {series: vsockv_server_memory_machine_bytes, values: 160x30}
      - {series: vsockv_server_clients, values: 50x30}
      - {series: vsockv_server_clients_limit, values: 100x30}
      - {series: vsockv_server_refused_writes_total, values: 7x30}
      - {series: vsockv_server_refused_logins_total, values: 0+1x30}
      - {series: vsockv_server_evicted_clients_total, values: 7x30}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
  - interval: 1m
    input_series:
      - {series: 'up{job="vsockv"}', values: 0x30}
      - {series: vsockv_shim_ready, values: 0x30}
      - {series: 'vsockv_shim_links{state="up"}', values: 4x30}
      - {series: vsockv_shim_links_opened_total, values: 4+1x30}
      - {series: vsockv_shim_refused_connections_total, values: 0+1x30}
      - {series: 'vsockv_shim_round_trip_seconds_bucket{le="0.001024"}', values: 0+900x30}
      - {series: 'vsockv_shim_round_trip_seconds_bucket{le="1.048576"}', values: 0+1000x30}
      - {series: 'vsockv_shim_round_trip_seconds_bucket{le="+Inf"}', values: 0+1000x30}
      - {series: vsockv_server_uptime_seconds, values: 0+60x20 0+60x9}
      - {series: vsockv_server_script_busy, values: 1x30}
      - {series: vsockv_server_storage_failing, values: 1x30}
      - {series: vsockv_server_memory_used_bytes, values: 95x30}
      - {series: vsockv_server_memory_limit_bytes, values: 100x30}
      - {series: vsockv_server_evicted_keys_total, values: 0x30}
      - {series: vsockv_server_memory_resident_bytes, values: 150x30}
      - {series: vsockv_server_memory_machine_bytes, values: 160x30}
      - {series: vsockv_server_clients, values: 95x30}
      - {series: vsockv_server_clients_limit, values: 100x30}
      - {series: vsockv_server_refused_writes_total, values: 0+1x30}
      - {series: vsockv_server_refused_logins_total, values: 0+100x30}
      - {series: vsockv_server_evicted_clients_total, values: 0+1x30}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 30m
        exp_samples: [{labels: '{}', value: 14}]
  # Of two routes, only the one in trouble raises alerts, and they name it.
  - interval: 1m
    input_series:
      - {series: 'vsockv_shim_ready{instance="parent", route="a"}', values: 1x30}
      - {series: 'vsockv_shim_ready{instance="parent", route="b"}', values: 0x30}
      - {series: 'vsockv_shim_links{route="a", state="up"}', values: 40x30}
      - {series: 'vsockv_shim_links{route="b", state="up"}', values: 1x30}
      - {series: 'vsockv_shim_links_opened_total{route="a"}', values: 40x30}
      - {series: 'vsockv_shim_links_opened_total{route="b"}', values: 1+1x30}
    promql_expr_test:
      - expr: count by (route) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{route="b"}', value: 2}]
    alert_rule_test:
      - alertname: VsockvNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: parent, route: b, severity: critical}
            exp_annotations:
              summary: The server of route b behind parent is not ready; the shim's log says why.
