"""The papers' trained baselines. Only `catalogue`, `method` and `windows` can be imported without PyTorch."""
