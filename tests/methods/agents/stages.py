from mobility.tracing.events import Ranked


def ranked(trace, stage):
    """The event of the stage that has this name."""
    return next(each for each in trace.all(Ranked) if each.stage == stage)
