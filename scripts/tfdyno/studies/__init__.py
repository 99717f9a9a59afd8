"""The studies, in the order of their rows."""

from tfdyno.studies import kernel, records, training

STUDIES = {study.name: study for study in (kernel.STUDY, training.STUDY, records.STUDY)}
