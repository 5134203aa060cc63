"""Mobility Lab: agents that predict where a person goes next."""

__version__ = "0.1.0"
