# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a lasting finding carries its cause, and a short one is left out
    interval: 1m
    input_series:
      - series: iolens_finding{instance="a",mount="/d",op="fsync",cause="journal",root_cause="disk"}
        values: 1 1 1 1 stale
      - series: iolens_finding{instance="a",disk="sdb",cause="disk",root_cause="disk"}
        values: 1 1 1 1 stale
      - series: iolens_finding{instance="b",mount="/d",op="read",cause="lock",root_cause="lock"}
        values: _ 1 1 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: IolensFinding}
      - eval_time: 3m
        alertname: IolensFinding
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, mount: /d, op: fsync, cause: journal, root_cause: disk}
            exp_annotations:
              summary: "fsync on a /d is in trouble: journal, because of disk"
              action: Run `iolens why` on the host for who suffers, who is to blame and what to change.
          - exp_labels: {severity: warning, instance: a, disk: sdb, cause: disk, root_cause: disk}
            exp_annotations:
              summary: "I/O on a sdb is in trouble: disk"
              action: Run `iolens why` on the host for who suffers, who is to blame and what to change.
      - {eval_time: 4m, alertname: IolensFinding}

  - name: a stuck mount, on one host and then on two
    interval: 1m
    input_series:
      - series: iolens_fs_stuck_age_seconds{instance="a",mount="/n",fstype="nfs4",device="s:/x",op="read"}
        values: 0 5 65 125 0
      - series: iolens_fs_stuck_age_seconds{instance="a",mount="/n",fstype="nfs4",device="s:/x",op="write"}
        values: 0 0 40 100 0
      - series: iolens_fs_stuck_age_seconds{instance="b",mount="/m",fstype="nfs4",device="s:/x",op="read"}
        values: 0 0 0 45 0
    alert_rule_test:
      - {eval_time: 1m, alertname: IolensMountStuck}
      - eval_time: 2m
        alertname: IolensMountStuck
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, mount: /n, fstype: nfs4, device: "s:/x"}
            exp_annotations:
              summary: A call on a /n has been stuck for 1m 5s
              action: Run `iolens stuck` on the host.
      - {eval_time: 2m, alertname: IolensSharedMountStuck}
      - eval_time: 3m
        alertname: IolensSharedMountStuck
        exp_alerts:
          - exp_labels: {severity: critical, fstype: nfs4, device: "s:/x"}
            exp_annotations:
              summary: s:/x is stuck on 2 hosts
              action: Check the file server and the network to it.
      - {eval_time: 4m, alertname: IolensMountStuck}

  - name: a task stuck on no known filesystem, and a disk that completes nothing
    interval: 1m
    input_series:
      - {series: 'iolens_wait_stuck_age_seconds{instance="a",cause="memory"}', values: 0 5 65 0}
      - {series: 'iolens_block_stuck_age_seconds{instance="a",disk="sda"}', values: 0 0.2 45 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: IolensTaskStuck}
      - {eval_time: 1m, alertname: IolensDiskStuck}
      - eval_time: 2m
        alertname: IolensTaskStuck
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, cause: memory}
            exp_annotations:
              summary: A task on a has waited 1m 5s (memory) on no known filesystem
              action: Run `iolens stuck` on the host.
      - eval_time: 2m
        alertname: IolensDiskStuck
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, disk: sda}
            exp_annotations:
              summary: a sda has held a request for 45s
              action: Read the kernel's log on the host.
      - {eval_time: 3m, alertname: IolensTaskStuck}
      - {eval_time: 3m, alertname: IolensDiskStuck}

  - name: a is slow, b is fast, and c is slow but nearly idle
    interval: 1m
    input_series:
      - {series: 'iolens_fs_latency_seconds_bucket{job="j",instance="a",mount="/d",op="fsync",le="0.125"}', values: 0x30}
      - {series: 'iolens_fs_latency_seconds_bucket{job="j",instance="a",mount="/d",op="fsync",le="1.125"}', values: 0+99x30}
      - {series: 'iolens_fs_latency_seconds_bucket{job="j",instance="a",mount="/d",op="fsync",le="+Inf"}', values: 0+99x30}
      - {series: 'iolens_fs_latency_seconds_count{job="j",instance="a",mount="/d",op="fsync"}', values: 0+99x30}
      - {series: 'iolens_fs_latency_seconds_bucket{job="j",instance="b",mount="/d",op="fsync",le="0.125"}', values: 0+900x30}
      - {series: 'iolens_fs_latency_seconds_bucket{job="j",instance="b",mount="/d",op="fsync",le="1.125"}', values: 0+900x30}
      - {series: 'iolens_fs_latency_seconds_bucket{job="j",instance="b",mount="/d",op="fsync",le="+Inf"}', values: 0+900x30}
      - {series: 'iolens_fs_latency_seconds_count{job="j",instance="b",mount="/d",op="fsync"}', values: 0+900x30}
      - {series: 'iolens_fs_latency_seconds_bucket{job="j",instance="c",mount="/d",op="fsync",le="0.125"}', values: 0x30}
      - {series: 'iolens_fs_latency_seconds_bucket{job="j",instance="c",mount="/d",op="fsync",le="1.125"}', values: 0+1x30}
      - {series: 'iolens_fs_latency_seconds_bucket{job="j",instance="c",mount="/d",op="fsync",le="+Inf"}', values: 0+1x30}
      - {series: 'iolens_fs_latency_seconds_count{job="j",instance="c",mount="/d",op="fsync"}', values: 0+1x30}
      - {series: 'iolens_self_lost_total{instance="a",collector="fs",reason="skipped"}', values: 0+2x30}
      - {series: 'iolens_self_lost_total{instance="b",collector="fs",reason="skipped"}', values: 0+2x30}
    alert_rule_test:
      - {eval_time: 8m, alertname: IolensFilesystemSlow}
      - eval_time: 20m
        alertname: IolensFilesystemSlow
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, mount: /d, op: fsync}
            exp_annotations:
              summary: p99 of fsync on a /d is 1.115s
              action: Run `iolens why` on the host.
      - eval_time: 20m
        alertname: IolensFleetFsyncSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: p99 of fsync across j is 1.025s
              action: Compare the hosts in the dashboard's "Slowest mounts".
      - eval_time: 20m
        alertname: IolensLosingEvents
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations:
              summary: iolens misses over 1% of filesystem calls on a
              action: Run `iolens status` on the host for the reason.

  - name: a first error counts, and neither an old one nor a missing file does
    interval: 1m
    input_series:
      - {series: 'iolens_metric_available{instance="a",metric="fs.errors"}', values: 1x40}
      - {series: 'iolens_metric_available{instance="a",metric="block.errors"}', values: 1x40}
      - {series: 'iolens_fs_errors_total{instance="a",mount="/d",error="EIO"}', values: _x15 1x25}
      - {series: 'iolens_fs_errors_total{instance="a",mount="/d",error="ENOENT"}', values: 0+9x40}
      - {series: 'iolens_block_errors_total{instance="a",disk="sda",op="read"}', values: 7x29 8x10}
      - {series: 'iolens_metric_available{instance="new",metric="fs.errors"}', values: _x15 1x25}
      - {series: 'iolens_fs_errors_total{instance="new",mount="/d",error="EIO"}', values: _x15 4x25}
    alert_rule_test:
      - eval_time: 16m
        alertname: IolensFilesystemErrors
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, mount: /d, error: EIO}
            exp_annotations:
              summary: Calls on a /d fail with EIO
              action: Run `iolens query fs.errors --by mount,error,app --window 10m` on the host.
      - {eval_time: 30m, alertname: IolensFilesystemErrors}
      - {eval_time: 5m, alertname: IolensDiskErrors}
      - eval_time: 32m
        alertname: IolensDiskErrors
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, disk: sda}
            exp_annotations:
              summary: Requests to a sda fail
              action: Read the kernel's log on the host.

  - name: blind spots
    interval: 1m
    input_series:
      - {series: 'iolens_up{instance="restarted"}', values: 1 0 1x30}
      - {series: 'iolens_up{instance="down"}', values: 1 0x30}
      - {series: 'iolens_up{instance="gone"}', values: 1 1 stale}
      - {series: 'node_textfile_mtime_seconds{instance="a",file="/t/iolens.prom"}', values: 0x30}
      - {series: 'node_textfile_mtime_seconds{instance="b",file="iolens.prom"}', values: 0+60x30}
      - {series: 'iolens_collector_state{instance="a",collector="fs",state="unavailable"}', values: 1x30}
      - {series: 'iolens_collector_state{instance="a",collector="dcache",state="unavailable"}', values: 1x30}
      - {series: 'iolens_collector_state{instance="b",collector="fs",state="unavailable"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 1m, alertname: IolensDown}
      - eval_time: 10m
        alertname: IolensDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: down}
            exp_annotations:
              summary: iolensd does not answer on down
              action: Run `systemctl status iolens` on the host.
      - eval_time: 10m
        alertname: IolensExporterGone
        exp_alerts:
          - exp_labels: {severity: warning, instance: gone}
            exp_annotations:
              summary: gone has stopped exporting iolens
              action: Check the host, and `iolens web` on it.
      - eval_time: 10m
        alertname: IolensTextfileStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, file: /t/iolens.prom}
            exp_annotations:
              summary: iolens.prom on a is no longer rewritten
              action: Check the job that runs `iolens prometheus` on the host.
      - eval_time: 20m
        alertname: IolensNotMeasuring
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, collector: fs}
            exp_annotations:
              summary: The fs collector cannot run on a
              action: Run `iolens status` on the host for the reason.
