"""An experiment's results as files: tables, figures and a report."""
