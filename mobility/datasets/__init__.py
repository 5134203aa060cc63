"""The data model, its store, the readers and the demo city."""
