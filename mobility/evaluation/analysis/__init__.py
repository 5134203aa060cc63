"""What is worked out from stored runs: why they miss, what their stages add, and their tables."""
