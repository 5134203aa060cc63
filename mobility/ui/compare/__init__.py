"""The Compare page."""

from mobility.ui.compare.page import compare_page

__all__ = ["compare_page"]
