"""The Case studies page, and the Save and Export buttons that other pages use."""

from mobility.ui.studies.save_and_export import save_and_export

__all__ = ["save_and_export"]
