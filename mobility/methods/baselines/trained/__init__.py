"""The papers' trained baselines. Start at `catalogue`.

`catalogue`, `settings` and `windows` can be imported without PyTorch, and the rest cannot.
"""
