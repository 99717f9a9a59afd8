"""The studies, in the order in which they run and are reported."""

from tfdyno.studies import kernel, training

STUDIES = {study.name: study for study in (kernel.STUDY, training.STUDY)}
