# Prometheus alerts for `vsockv-shim --metrics`. The first expects the scrape job to be `vsockv`.
---
groups:
  - name: vsockv
    rules:
      - alert: VsockvShimDown
        expr: up{job="vsockv"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The shim on {{ $labels.instance }} cannot be scraped.
      - alert: VsockvNotReady
        expr: vsockv_shim_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            The server {{ with $labels.route }}of route {{ . }} {{ end }}behind
            {{ $labels.instance }} is not ready; the shim's log says why.
      - alert: VsockvRestarted
        expr: resets(vsockv_server_uptime_seconds[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The server has restarted; unless they are sealed, its keys and its CA are gone.
      - alert: VsockvWritesRefused
        expr: increase(vsockv_server_refused_writes_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Writes get OOM; delete keys, or choose a maxmemory-policy that evicts.
      - alert: VsockvStorageFailing
        expr: vsockv_server_storage_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The data cannot be saved; check the shim's disk, and its log for the cause.
      - alert: VsockvScriptBusy
        expr: vsockv_server_script_busy == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A script makes every client get BUSY; send SCRIPT KILL or FUNCTION KILL.
      # A cache that evicts is meant to be full.
      - alert: VsockvMemoryNearLimit
        expr: >-
          vsockv_server_memory_used_bytes / (vsockv_server_memory_limit_bytes > 0) > 0.9
          unless increase(vsockv_server_evicted_keys_total[1h]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 90% of maxmemory is in use, and nothing is being evicted.
      - alert: VsockvMachineNearlyFull
        expr: vsockv_server_memory_resident_bytes / vsockv_server_memory_machine_bytes > 0.9
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The server holds over 90% of its machine's memory; lower maxmemory.
      - alert: VsockvClientsNearLimit
        expr: vsockv_server_clients / vsockv_server_clients_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 90% of maxclients are connected.
      - alert: VsockvConnectionsRefused
        expr: >-
          increase(vsockv_server_refused_connections_total[5m]) > 0
          or increase(vsockv_shim_refused_connections_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Connections keep being turned away.
      - alert: VsockvClientsEvicted
        expr: increase(vsockv_server_evicted_clients_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Clients were closed for the memory that their requests or replies held.
      - alert: VsockvLoginsFailing
        expr: rate(vsockv_server_refused_logins_total[5m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Logins keep failing; ACL LOG says whose.
      - alert: VsockvLinksFlapping
        expr: >-
          increase(vsockv_shim_links_opened_total[15m])
          > 3 * sum without (state) (vsockv_shim_links)
        labels: {severity: warning}
        annotations:
          summary: Links keep being lost, and their clients with them; the shim's log says why.
      - alert: VsockvSlow
        expr: histogram_quantile(0.99, rate(vsockv_shim_round_trip_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One round trip in a hundred takes over 100 ms; see SLOWLOG and the workers' load.
