"""Which fixes are timed further, going by one run of the changed script."""

import pytest

from tfdyno.explain import patched, whole
from tfdyno.explain.cases import NO_GAIN
from tfdyno.explain.patched import Offer, SourceFix
from tfdyno.probe.ledger import Account
from tfdyno.probe.running import Projection

BEFORE = {"setup": 5, "step": 20, "predict": 75}


def judged(fix, **changes):
    costs = {Account(kind): seconds for kind, seconds in (BEFORE | changes).items()}
    ran = whole.Ran(Projection(costs, True, True, [], None, None), None, "cpu", 0, 0, [])
    return patched.judged(Offer(seconds=BEFORE), fix, ran)


@pytest.mark.parametrize("noise", [{}, {"predict": 150}, {"predict": 40}, {"setup": 50}])
def test_the_noise_of_another_cost_neither_hides_a_gain_nor_makes_one(noise):
    assert judged(SourceFix("of the step"), step=4, **noise) == (pytest.approx(100 / 84), "", "")
    assert judged(SourceFix("of the step"), **noise) == (0, "one run gave 1.00×", NO_GAIN)


def test_a_fix_is_judged_by_its_own_costs_and_by_the_compiling_that_it_adds():
    fix = SourceFix("of the prediction", kinds=["predict"])
    assert judged(fix, predict=15, compile=10, step=60)[0] == pytest.approx(2)
    assert judged(fix, predict=15, compile=60)[2] == NO_GAIN


def test_a_large_gain_in_a_small_cost_is_not_worth_more_runs():
    assert judged(SourceFix("of the set-up", kinds=["setup"]), setup=1)[2] == NO_GAIN
