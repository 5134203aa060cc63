"""A case and its candidates as numbers."""
