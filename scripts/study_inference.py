"""Time a model's predictions, for one example and in batches."""

from tfdyno.workflow import job, study_script

if __name__ == "__main__":
    job.run(lambda: study_script.main("inference", replicates=7, sizes=[10_000], seconds=1))
