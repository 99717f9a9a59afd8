"""Time input pipelines: mapping a function, reading data/preprocessed, and the training step."""

from tfdyno.studies import pipeline
from tfdyno.workflow import job, study_script


def main() -> None:
    sizes = {"rows": [1000], "records": 20_000, "shards": [1, 100], "models": ["cnn", "mlp"]}
    own_work = {"function": None, "input_shape": None, "files": None}
    study_script.main(pipeline.STUDY, sizes | own_work | {"seconds": 1, "seed": 0, "replicates": 3})


if __name__ == "__main__":
    job.run(main)
