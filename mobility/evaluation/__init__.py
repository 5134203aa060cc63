"""Protocols, runs and their comparison. This is the only part of the package that holds answers."""
