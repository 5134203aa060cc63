"""From answers to figures: strata, metrics, intervals, and the cases that are not a method's own work."""
