"""The scorer: it retrieves candidate places, and ranks them with a network fitted on the training split.

A case goes through `own_visits`, `retrieval`, `features` and `network`, in that order. `scorer` is the method
itself, and `training` fits it. They all work on many cases at once, with the arrays of `segments`.
"""
