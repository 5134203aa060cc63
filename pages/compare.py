"""Compare: run evaluations, and read them."""

from mobility.ui.compare.page import compare_page

compare_page()
