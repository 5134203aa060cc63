"""The scorer: retrieval, features and a ranker that is fitted on a dataset's training split."""
