"""Calls the model on a single batch directly, without the input pipeline that `predict` builds."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from tfdyno.explain.patched import SourceFix
from tfdyno.explain.source import syntax
from tfdyno.probe import replays, splices
from tfdyno.probe.lines import Site
from tfdyno.probe.replays import Predictions
from tfdyno.probe.running import Projection
from tfdyno.probe.splices import Splice

_DIRECT = "predict_on_batch"  # unlike `model(x)`, it is compiled, and gives NumPy's arrays
_NEEDLESS = {"x", "verbose", "batch_size"}
_FEWEST_CALLS = 3


def fix(projection: Projection) -> SourceFix:
    found = {site: seen for site, seen in replays.by_site.items() if _fits(site, seen)}
    if projection.share(*(seen.account for seen in found.values())) < syntax.WORTH_IT:
        raise syntax.not_applicable("no costly predict is called on single batches")
    sites = [site for site, seen in found.items() if _gives_the_same(seen)]
    if not sites:
        raise syntax.not_applicable(f"{_DIRECT} gives other results")
    return SourceFix(
        f"Call the model directly at {' and '.join(dict.fromkeys(map(str, sites)))}, by {_DIRECT}.",
        [splice for site in sites for splice in _splices(site)],
        kinds=[found[site].account.kind for site in sites],
    )


def _fits(site: Site, seen: Predictions) -> bool:
    is_plain = site.callee == "predict" and site.argument("x", 0) and {*seen.given} <= _NEEDLESS
    return bool(is_plain and seen.are_single_batches and seen.count >= _FEWEST_CALLS)


def _gives_the_same(seen: Predictions) -> bool:
    data = seen.given["x"]
    ways = seen.model.predict(data, verbose=0), getattr(seen.model, _DIRECT)(data)
    tf.nest.assert_same_structure(*ways)
    return all(
        a.shape == b.shape and (a.dtype.kind != "f" or np.allclose(a, b, 1e-3, 1e-5, True))
        for a, b in zip(*map(tf.nest.flatten, ways))
    )


def _splices(site: Site) -> list[Splice]:
    """Only the other arguments go, so that a call inside the data can be changed too."""
    call, data = site.call, site.argument("x", 0)
    assert call and data
    name_end, end = splices.span(site.file, call.func)[1], splices.span(site.file, call)[1]
    start, stop = splices.span(site.file, data)
    return [
        Splice(site.file, name_end - len("predict"), start, f"{_DIRECT}("),
        Splice(site.file, stop, end, ")"),
    ]
