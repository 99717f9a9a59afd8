"""Time the smoothing kernels. Needs only NumPy and Numba."""

from tfdyno.studies import kernel
from tfdyno.workflow import job, study_script


def main() -> None:
    by_hand = {"sizes": [10_000], "digits": 60_000, "seconds": 1, "seed": 0, "replicates": 7}
    study_script.main(kernel.STUDY, by_hand)


if __name__ == "__main__":
    job.run(main)
