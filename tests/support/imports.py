"""Short ways to write a file and import it."""

import pytest

from mobility.core.errors import MobilityError
from mobility.datasets.importing import prepare_import
from mobility.datasets.questions import Question

SMALL = """user,time,place,lat,lon
ann,2024-03-05 08:00,home,40.71,-74.0
ann,2024-03-05 09:00,office,40.75,-73.98
"""


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(paths, **options):
    return prepare_import(paths, "test", options)


def refused(paths, **options):
    with pytest.raises(MobilityError) as error:
        read(paths, **options)
    return str(error.value)


def visits(imported):
    """(user, local time, place) for each visit."""
    frame, clock = imported.dataset.visit_frame(), imported.dataset.info.clock
    return list(zip(frame["user"], map(clock.iso, frame["time"]), frame["place"], strict=True))


def aside(imported):
    return dict(zip(imported.set_aside["line"], imported.set_aside["reason"], strict=True))


def notes(imported):
    return " ".join(note.sentence() for note in imported.report.all_notes())


def asked(paths, **options):
    with pytest.raises(Question) as question:
        read(paths, **options)
    return question.value


def answers(question):
    return [answer.options for answer in question.answers]


def lines(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]).lstrip("\n")
