"""What is worked out from a run's cases: metrics, intervals, strata and pairs."""
