"""The studies, in the order of their rows."""

from tfdyno.studies import kernel, pipeline, records, training

STUDIES = {
    study.name: study for study in (kernel.STUDY, training.STUDY, pipeline.STUDY, records.STUDY)
}


def chosen_names(wanted: list[str] | None) -> list[str]:
    """The config's `studies`, in the order above. None is all."""
    return [name for name in STUDIES if name in (wanted or STUDIES)]
