"""The readers that the wizard offers: those of `mobility app --plugin`, and installed ones."""

from pathlib import Path

from mobility.core import plugins
from mobility.datasets.readers.custom import READER_ENTRY_POINTS, readers_in
from mobility.ui.methods import plugin_files


def offered_readers() -> dict[str, str]:
    """A label for each reader, by what `reader` takes. That loads code, so pages give it nothing else."""
    own = {name: Path(name).name for source in plugin_files() for name in readers_in(source)}
    return own | {name: name for name in plugins.announced(READER_ENTRY_POINTS)}
