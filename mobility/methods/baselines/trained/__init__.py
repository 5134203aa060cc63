"""The papers' trained baselines. Start at `catalogue`.

`catalogue`, `settings`, `windows` and `fitted` can be imported without PyTorch, and the rest cannot.
"""
