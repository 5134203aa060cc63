"""Case studies: saved cases, suggestions, and presentation mode."""

from mobility.ui.studies.page import studies_page

studies_page()
