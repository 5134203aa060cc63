"""The Data page: the datasets, the import wizard and downloads."""
