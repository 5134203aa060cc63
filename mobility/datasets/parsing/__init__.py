"""What every reader shares: finding files, splitting tables, and reading columns, numbers and times."""
