"""Explore: watch one case being decided."""

from mobility.ui.explore.page import explore_page

explore_page()
