"""The Case studies page, and the Save and Export buttons that other pages use."""

from mobility.explain.scene import Scene
from mobility.explain.studies.model import Study, default_title
from mobility.ui.studies.exporting import export_button
from mobility.ui.studies.saving import save_button


def save_and_export(scene: Scene, key: str) -> None:
    study = Study(scene, default_title(scene))
    save_button(study, key)
    export_button(study, key)
