# Alert rules for Prometheus: list this file under `rule_files`. See docs/production/monitoring.md.
#
# A gauge holds its value until the next compaction, so each alert ends an hour after the one that caused it.
groups:
  - name: compactdiff
    rules:
      - alert: CompactionLossHigh
        expr: compaction_loss_rate > 0.15 unless time() - compaction_last_timestamp_seconds > 3600
        labels:
          severity: warning
        annotations:
          summary: A compaction lost {{ $value | humanizePercentage }} of the instructions and todos.

      # In a busy process, the next compaction can replace a poor one before it is scraped.
      - alert: CompactionLossHighOverall
        expr: increase(compaction_facts_lost_total[1h]) / increase(compaction_facts_decided_total[1h]) > 0.15
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The last hour's compactions lost {{ $value | humanizePercentage }} of the instructions and todos.

      - alert: CompactionEntitiesLow
        expr: retained_entity_ratio < 0.6 unless time() - compaction_last_timestamp_seconds > 3600
        labels:
          severity: warning
        annotations:
          summary: A compaction kept only {{ $value | humanizePercentage }} of the entities, names, files and values.

      - alert: CompactionSummaryPoor
        expr: summary_quality_score < 0.7 unless time() - compaction_last_timestamp_seconds > 3600
        labels:
          severity: warning
        annotations:
          summary: A summary scored {{ $value | printf "%.2f" }}.

      # By time, since increase() is blind to a loss before the first scrape or just after a restart.
      # max_over_time keeps the alert when the process has ended.
      - alert: CompactionLostProtectedFact
        expr: time() - max_over_time(compaction_last_protected_loss_timestamp_seconds[1h]) < 3600
        labels:
          severity: critical
        annotations:
          summary: A compaction lost a protected fact.
