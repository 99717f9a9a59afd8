"""Time cold reads of shards and of small files."""

from tfdyno.workflow import job, study_script

if __name__ == "__main__":
    job.run(lambda: study_script.main("disk", replicates=7, sizes=[10_000], seconds=1))
