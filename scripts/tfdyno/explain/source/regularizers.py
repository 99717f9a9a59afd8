"""What an embedding's regularizer costs, by making its gradient dense. This is advice."""

from __future__ import annotations

from tfdyno.explain.patched import SourceFix
from tfdyno.explain.source import syntax
from tfdyno.probe import layers
from tfdyno.probe.running import Projection

_PARAMETER = "embeddings_regularizer"
_MANY_ROWS = 10_000


def fix(projection: Projection) -> SourceFix:
    steps = (step for step in layers.calls if projection.share(step) >= syntax.WORTH_IT)
    called = (call.callee for step in steps for call in layers.calls[step].values())
    large = (e for e in called if getattr(e, _PARAMETER, None) and e.input_dim >= _MANY_ROWS)
    sites = [
        site
        for site in dict.fromkeys(map(layers.site_of, large))
        if site and site.argument(_PARAMETER)
    ]
    if not sites:
        raise syntax.not_applicable("no costly step has a large embedding with a regularizer")
    return SourceFix(
        f"Remove the regularizer of the embedding at {' and '.join(map(str, sites))}.",
        [splice for site in sites for splice in site.with_arguments({_PARAMETER: "None"})],
        ["That changes the model. An activity_regularizer would act on the batch's rows alone."],
        is_advice=True,
    )
