"""The studies, in the order of their rows."""

from tfdyno.studies import kernel, pipeline, records, training

STUDIES = {
    study.name: study for study in (kernel.STUDY, training.STUDY, pipeline.STUDY, records.STUDY)
}
