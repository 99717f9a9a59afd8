"""Time resharding, compressing and creating records, on those in data/records."""

from tfdyno.studies import records
from tfdyno.workflow import job, study_script


def main() -> None:
    by_hand = {"size": 200_000_000, "gzip_size": 20_000_000, "examples": 60_000}
    study_script.main(records.STUDY, by_hand | {"seconds": 1, "replicates": 3})


if __name__ == "__main__":
    job.run(main)
