groups:
  - name: herdless
    rules:
      - alert: HerdlessReplicaDown
        expr: herdless_replica_up == 0
        for: 1m
        annotations: {summary: "Replica {{ $labels.replica }} is taken out."}
      - alert: HerdlessOriginFailing
        expr: >
          sum by (instance, route) (rate(herdless_origin_errors_total[5m]))
          > 0.1 * sum by (instance, route) (rate(herdless_origin_requests_total[5m]))
        for: 5m
        annotations: {summary: "Over a tenth of the renders on {{ $labels.route }} fail. Stale copies may be hiding it."}
      - alert: HerdlessOriginQueueing
        expr: min_over_time(herdless_origin_queued[5m]) > 0
        annotations: {summary: "The queue for {{ $labels.origin }} has not emptied for five minutes."}
      - alert: HerdlessRejecting
        expr: sum by (instance) (rate(herdless_uncached_total{reason=~"queue-full|origin-down|wait-timeout"}[5m])) > 1
        for: 2m
        annotations: {summary: "Requests are going without the origin's answer."}
      - alert: HerdlessAlone
        expr: herdless_fleet_up == 0
        for: 2m
        annotations: {summary: "This node cannot use Redis, so it renders for itself and misses purges."}
      - alert: HerdlessSnapshotFailing
        expr: increase(herdless_snapshot_failures_total[15m]) > 0
        annotations: {summary: "The disk or the snapshot is failing, so pages are rendered again and the next start may be cold."}
      - alert: HerdlessCertificateExpiring
        expr: herdless_certificate_expiry_seconds < 10 * 86400
        for: 15m
        annotations: {summary: "{{ $labels.file }} has under ten days left, or has not been issued."}
