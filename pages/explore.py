"""Explore: watch one case being decided."""

from mobility.ui.explore import page

address, model = page.pickers()
page.case(address, model)
