# Prometheus rules for Rookery. They expect one job for each ensemble, with a name that contains "rookery".
groups:
  - name: rookery
    rules:
      - alert: RookeryMemberDown
        expr: up{job=~".*rookery.*"} == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} does not answer scrapes.'

      - alert: RookeryNoQuorum
        expr: max by (job) (rookery_ready or up{job=~".*rookery.*"} * 0) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: 'No member of {{ $labels.job }} is in step with a leader, so clients cannot write.'

      - alert: RookeryMemberNotReady
        expr: rookery_ready == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} runs but does not serve. Its log says why.'

      - alert: RookeryPeerUnreachable
        expr: rookery_peer_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} hears nothing from member {{ $labels.member }}.'

      - alert: RookeryFrequentElections
        expr: max by (job) (increase(rookery_elections_total[15m])) > 5
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} keeps changing its leader. Look for slow disks, pauses and packet loss.'

      - alert: RookeryFollowerLagging
        expr: rookery_follower_lag_txns > 100000
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'Member {{ $labels.member }} of {{ $labels.job }} stays far behind the leader.'

      - alert: RookeryDiskStalled
        expr: rookery_fsync_pending_seconds > 5
        labels:
          severity: critical
        annotations:
          summary: 'A write to the log of {{ $labels.instance }} has not finished.'

      - alert: RookerySlowFsync
        expr: histogram_quantile(0.99, rate(rookery_fsync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'One in a hundred log writes on {{ $labels.instance }} takes over 100 ms.'

      - alert: RookerySlowCommits
        expr: histogram_quantile(0.99, rate(rookery_commit_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'One in a hundred writes through {{ $labels.instance }} takes over 250 ms.'

      - alert: RookeryEventLoopBlocked
        expr: rate(rookery_event_loop_delay_seconds_sum[5m]) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} runs late for over half of the time. It is overloaded or short of CPU.'

      - alert: RookerySessionsExpiring
        expr: max by (job) (increase(rookery_sessions_ended_total{reason="expired"}[10m])) > 20
        labels:
          severity: warning
        annotations:
          summary: 'Many sessions of {{ $labels.job }} have expired. `rookery sessions` says why.'

      - alert: RookeryTreeNearCapacity
        expr: rookery_tree_bytes > 0.8 * rookery_disk_capacity_bytes
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'The tree is over 80% of what the disk of {{ $labels.instance }} can hold. Add space or delete nodes.'

      - alert: RookeryCertificateExpiring
        expr: rookery_certificate_expiry_seconds - time() < 14 * 86400
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'The certificate that {{ $labels.instance }} shows to {{ $labels.port }} has under 14 days left.'
