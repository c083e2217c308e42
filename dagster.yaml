# `dagster dev` reads this from the working folder; copy it into DAGSTER_HOME if you set one.

telemetry:
  enabled: false

# For runs started by hand whose process died. A step's own error would only recur, and the
# refresh sensor retries its runs itself.
run_retries:
  enabled: true
  max_retries: 2
  retry_on_asset_or_op_failure: false

# One step at a time in each pool (`gpu`, `dedup`), across runs.
concurrency:
  pools:
    granularity: op
    default_limit: 1

run_monitoring:
  enabled: true
  start_timeout_seconds: 600
  free_slots_after_run_end_seconds: 60
