"""Time training on data/preprocessed, in each mode."""

from tfdyno.studies import training
from tfdyno.workflow import job, study_script


def main() -> None:
    by_hand = {"models": ["cnn"], "modes": ["eager", "graph"], "seed": 0, "replicates": 1}
    axes = {"batch_size": [128], "steps_per_execution": [1], "precision": ["float32"]}
    study_script.main(training.STUDY, by_hand | axes | {"epochs": 2, "steps": 32, "classic": False})


if __name__ == "__main__":
    job.run(main)
