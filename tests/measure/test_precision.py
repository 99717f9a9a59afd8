"""The rule for extra rounds, in simulated runs and in `versus`."""

from statistics import fmean

import numpy as np
import pytest

from support import ROOT
from tfdyno.config.resolution import resolve
from tfdyno.measure.cases import Replicate
from tfdyno.measure.precision import Goal
from tfdyno.results.statistics import Contrast
from tfdyno.results.verdicts import Criteria, judge_times
from tfdyno.studies.study import Study
from tfdyno.versus.of_studies import goal_of


def simulated(goal, generator, factor, noise, most):
    """Both sides' times. Each round has its own speed, and `noise` in the ratio."""
    base = generator.lognormal(0, 0.3, most)
    new = factor * base * generator.lognormal(0, noise, most)
    sides = [[Replicate({"steady": [t]}, 1, "", "") for t in side] for side in (base, new)]
    rounds = goal.rounds
    while rounds < most and goal.margin_of([[side[:rounds] for side in sides]]) > goal.margin:
        rounds += 1
    return base[:rounds], new[:rounds]


@pytest.mark.parametrize("noise", [0.02, 0.04, 0.06, 0.12])
def test_stopping_on_the_width_keeps_the_interval_honest(noise):
    generator = np.random.default_rng(0)
    runs = (
        simulated(Goal(4, 6, Study.narrow_enough), generator, 1, noise, 10) for _ in range(1000)
    )
    covered = 1 - fmean(Contrast.paired(*sides).estimate().differs_from_one for sides in runs)
    print(f"noise {noise:.0%}: the 95% interval covers the truth in {covered:.1%}")
    assert covered > 0.91


def test_a_round_goes_to_wide_groups_that_fit_the_time_left():
    margins = {"narrow": 0.01, "dear": 0.3, "cheap": 0.2, "also": 0.1}
    costs = {"narrow": 1, "dear": 9, "cheap": 2, "also": 2}
    assert Goal(4).worth_a_round(margins, costs, seconds=10) == ["cheap", "also"]


@pytest.mark.parametrize("factor, least, most", [(1.1, 0.9, 1), (1, 0, 0.05)])
def test_a_duel_catches_a_tenth_more_work_and_leaves_equals_alone(tmp_path, factor, least, most):
    goal, generator = (
        goal_of(resolve(ROOT / "config.yaml", tmp_path), 0.05),
        np.random.default_rng(0),
    )
    trials = (simulated(goal, generator, factor, 0.04, most=9) for _ in range(500))
    verdicts = [judge_times(*sides, 0, Criteria(0.05, is_paired=True)).verdict for sides in trials]
    different = fmean(verdict in ("slower", "faster") for verdict in verdicts)
    print(f"{factor} times the work is called different in {different:.1%} of trials")
    assert least <= different <= most
