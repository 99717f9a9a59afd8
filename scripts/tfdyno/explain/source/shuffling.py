"""Moves a shuffle before the maps, so that its buffer fills with what is not yet decoded."""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from tfdyno.explain.patched import SourceFix
from tfdyno.explain.source import syntax
from tfdyno.probe import splices
from tfdyno.probe.ledger import FILLING, INPUT
from tfdyno.probe.lines import Site
from tfdyno.probe.running import Projection
from tfdyno.probe.splices import Splice
from tfdyno.util.errors import Skipped

_ONE_FOR_ONE = ("map", "prefetch", "with_options")


def fix(projection: Projection) -> SourceFix:
    source = projection.training and projection.training.source
    fills = [a for a in projection.costs if (a.kind, a.name) == (INPUT, FILLING)]
    costly = {a[1:3] for a in fills if projection.share(a) >= syntax.WORTH_IT}
    for shuffle in source.upstream() if source else ():
        if shuffle.name != "shuffle" or not (site := shuffle.site):
            continue
        passed = [shuffle]
        while (stage := passed[-1].inputs[0]).name in _ONE_FOR_ONE and stage.is_users_call:
            passed.append(stage)
        if (site.file, site.line) in costly and any(stage.name == "map" for stage in passed):
            first = passed[-1]
            return SourceFix(
                f"Move {shuffle.label} before {first.label}.",
                _splices([stage.site for stage in passed]),
                claims=[first.inputs[0].number],  # a cache behind the maps would freeze the order
            )
    raise syntax.not_applicable("no shuffle that is slow to fill comes just behind a map")


def _splices(sites: list[Site]) -> list[Splice]:
    """`sites` run from the shuffle back to the first map."""
    shuffle, first = sites[0], sites[-1]
    cut, start = shuffle.cut_out(), first.cut_out()
    if not (cut and start and all(map(_feeds_only, sites[1:], sites))):
        raise Skipped("what the map gives may also be used without that shuffle")
    (ours, holder), (theirs, other) = (_statement(site) for site in (shuffle, first))
    if holder is other:
        return _moved(cut, start)
    # As in `if training: data = data.shuffle(...)`, which then moves whole.
    is_alone = isinstance(holder, ast.If) and holder.body + holder.orelse == [ours]
    targets = {ast.unparse(s).partition(" = ")[0] for s in (ours, theirs)}
    if is_alone and targets == {_receiver(shuffle)} == {_receiver(first)}:
        assert isinstance(holder, ast.If)
        if splices.around(first.file, holder)[0] is other and vars(ours)["value"] is shuffle.call:
            moved, at = (splices.whole_lines(first.file, s, s) for s in (holder, theirs))
            return [replace(moved, text=""), replace(at, end=at.start, text=moved.text)]
    raise Skipped("the shuffle and the map are not written in one place")


def _moved(call: Splice, to: Splice) -> list[Splice]:
    """In a chain of one call a line, it keeps a line of its own, with its comment."""
    source, gap = splices.source_of(call.file), ""
    if not (indent := source[: to.start].rpartition(b"\n")[2]).strip():
        gap = f"\n{indent.decode()}"
        if comment := re.match(rb"[ \t]*#.*", source[call.end :]):
            call = replace(call, end=call.end + comment.end(), text=call.text + comment[0].decode())
    return [replace(call, text=""), replace(to, end=to.start, text=call.text + gap)]


def _statement(site: Site) -> tuple[ast.stmt, ast.AST]:
    """The one with this call, and what holds that."""
    assert site.call
    holders = splices.around(site.file, site.call)
    return next((s, outer) for s, outer in zip(holders, holders[1:]) if isinstance(s, ast.stmt))


def _receiver(site: Site) -> str:
    return ast.unparse(vars(site.call.func)["value"]) if site.call else ""


def _feeds_only(maker: Site, user: Site) -> bool:
    """Whether nothing but the `user` gets the data set of the `maker`."""
    if not (maker.call and user.call and maker.shares_function_with(user)):
        return False
    if (receiver := vars(user.call.func).get("value")) is maker.call:
        return True
    (made, _), (used, _) = _statement(maker), _statement(user)
    if not (isinstance(receiver, ast.Name) and syntax.names([made], ast.Store) == [receiver.id]):
        return False
    holders = splices.around(maker.file, made)
    scope = next(node for node in holders if isinstance(node, (ast.FunctionDef, ast.Module)))
    is_replaced = receiver.id in syntax.names([used], ast.Store)
    last = (used.end_lineno or 0) if is_replaced else float("inf")
    uses = (name for name in syntax.within([scope], ast.Name) if type(name.ctx) is ast.Load)
    between = [n for n in uses if n.id == receiver.id and (made.end_lineno or 0) < n.lineno <= last]
    return between == [receiver]
