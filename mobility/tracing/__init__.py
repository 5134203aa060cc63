"""A case as a stream of events, and the ways of reading it: traces, steps and verdicts."""
