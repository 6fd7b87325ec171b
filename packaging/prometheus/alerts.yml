# Alerts for every host that exports iolens. The thresholds are starting points: edit them.
groups:
  - name: iolens-filesystems
    rules:
      # A finding does not flap, so `for` only has to leave out the short ones.
      - alert: IolensFinding
        expr: max by (instance, mount, disk, op, cause, root_cause) (iolens_finding) == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.op "I/O" }} on {{ $labels.instance }}
            {{ or $labels.mount $labels.disk "(no known filesystem)" }} is in trouble:
            {{ $labels.cause }}{{ if and $labels.root_cause (ne $labels.root_cause $labels.cause) }},
            because of {{ $labels.root_cause }}{{ end }}
          action: Run `iolens why` on the host for who suffers, who is to blame and what to change.

      - alert: IolensMountStuck
        expr: max by (instance, mount, fstype, device) (iolens_fs_stuck_age_seconds) > 30
        labels:
          severity: critical
        annotations:
          summary: >-
            A call on {{ $labels.instance }} {{ $labels.mount }} has been stuck for
            {{ $value | humanizeDuration }}
          action: Run `iolens stuck` on the host.

      # The same export hanging on several hosts points at its server.
      - alert: IolensSharedMountStuck
        expr: |
          count by (fstype, device) (
            max by (instance, fstype, device) (
              iolens_fs_stuck_age_seconds{fstype=~"nfs4?|cifs|smb3|ceph"}
            ) > 30
          ) >= 2
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} is stuck on {{ $value }} hosts"
          action: Check the file server and the network to it.

      # Outside the timed calls. The mount is empty where the kernel does not know it.
      - alert: IolensTaskStuck
        expr: max by (instance, mount, cause) (iolens_wait_stuck_age_seconds) > 30
        labels:
          severity: critical
        annotations:
          summary: >-
            A task on {{ $labels.instance }} has waited {{ $value | humanizeDuration }}
            ({{ $labels.cause }}) on {{ or $labels.mount "no known filesystem" }}
          action: Run `iolens stuck` on the host.

      - alert: IolensDiskStuck
        expr: max by (instance, disk) (iolens_block_stuck_age_seconds) > 30
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.instance }} {{ $labels.disk }} has held a request for
            {{ $value | humanizeDuration }}
          action: Read the kernel's log on the host.

      # A percentile of a handful of calls is noise, so it takes one call in ten seconds.
      - alert: IolensFilesystemSlow
        expr: |
          histogram_quantile(0.99, sum by (instance, mount, op, le) (
            rate(iolens_fs_latency_seconds_bucket{op=~"read|write|fsync"}[5m])
          )) > 0.5
          and
          sum by (instance, mount, op) (rate(iolens_fs_latency_seconds_count[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            p99 of {{ $labels.op }} on {{ $labels.instance }} {{ $labels.mount }} is
            {{ $value | humanizeDuration }}
          action: Run `iolens why` on the host.

      - alert: IolensFleetFsyncSlow
        expr: |
          histogram_quantile(0.99, sum by (job, le) (
            rate(iolens_fs_latency_seconds_bucket{op="fsync"}[5m])
          )) > 0.25
          and
          count by (job) (
            sum by (job, instance) (rate(iolens_fs_latency_seconds_count{op="fsync"}[5m])) > 0.1
          ) >= 2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: p99 of fsync across {{ $labels.job }} is {{ $value | humanizeDuration }}
          action: Compare the hosts in the dashboard's "Slowest mounts".

      # A series appears with its first error, which increase() does not see. The second half
      # finds those that are new while the host was already being scraped.
      - alert: IolensFilesystemErrors
        expr: |
          sum by (instance, mount, error) (
            (
              iolens_fs_errors_total{error=~"EIO|ENOSPC|EDQUOT|EROFS|ESTALE|EUCLEAN"} > 0
              unless iolens_fs_errors_total offset 10m
              and on (instance) iolens_metric_available{metric="fs.errors"} offset 10m == 1
            )
            or
            increase(iolens_fs_errors_total{error=~"EIO|ENOSPC|EDQUOT|EROFS|ESTALE|EUCLEAN"}[10m]) > 0
          )
        labels:
          severity: warning
        annotations:
          summary: Calls on {{ $labels.instance }} {{ $labels.mount }} fail with {{ $labels.error }}
          action: Run `iolens query fs.errors --by mount,error,app --window 10m` on the host.

      - alert: IolensDiskErrors
        expr: |
          sum by (instance, disk) (
            (
              iolens_block_errors_total{op=~"read|write|flush"} > 0
              unless iolens_block_errors_total offset 10m
              and on (instance) iolens_metric_available{metric="block.errors"} offset 10m == 1
            )
            or
            increase(iolens_block_errors_total{op=~"read|write|flush"}[10m]) > 0
          )
        labels:
          severity: critical
        annotations:
          summary: Requests to {{ $labels.instance }} {{ $labels.disk }} fail
          action: Read the kernel's log on the host.

  # While one of these fires, the silence of the alerts above means nothing.
  - name: iolens-blind-spots
    rules:
      - alert: IolensDown
        expr: iolens_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: iolensd does not answer on {{ $labels.instance }}
          action: Run `systemctl status iolens` on the host.

      - alert: IolensExporterGone
        expr: max_over_time(iolens_up[1d]) unless iolens_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has stopped exporting iolens"
          action: Check the host, and `iolens web` on it.

      - alert: IolensTextfileStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?iolens\\.prom"} > 300
        labels:
          severity: warning
        annotations:
          summary: iolens.prom on {{ $labels.instance }} is no longer rewritten
          action: Check the job that runs `iolens prometheus` on the host.

      - alert: IolensNotMeasuring
        expr: |
          max by (instance, collector) (
            iolens_collector_state{collector=~"fs|block|waits", state="unavailable"}
          ) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.collector }} collector cannot run on {{ $labels.instance }}
          action: Run `iolens status` on the host for the reason.

      - alert: IolensLosingEvents
        expr: |
          sum by (instance) (rate(iolens_self_lost_total{collector="fs"}[10m]))
          > 0.01 * sum by (instance) (rate(iolens_fs_latency_seconds_count[10m]))
        for: 15m
        labels:
          severity: info
        annotations:
          summary: iolens misses over 1% of filesystem calls on {{ $labels.instance }}
          action: Run `iolens status` on the host for the reason.
