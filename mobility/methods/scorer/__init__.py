"""The scorer: it retrieves candidate places, and ranks them with a network fitted on the training split.

A case goes through `own_visits`, `retrieval`, `features` and `network`, in that order. `scorer` is the method
itself, and `training` fits it. `segments` and `columns` hold the array types that they share.
"""
