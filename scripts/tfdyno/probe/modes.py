"""Notes the lines at which a script sets its model's mode, since a fix would change those."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdyno.probe import imports, private
from tfdyno.probe.lines import Site

HAS_A_GPU = 'tf.config.list_physical_devices("GPU")'  # guards a fix that suits only a CPU
_COMPILED = "_tfdyno_compiled"
_always_eager_at: list[Site | None] = []
_watched: set[object] = set()
set_always_eager: Callable[[bool], None] = tf.config.run_functions_eagerly


def watch_keras(keras: Any) -> None:
    # Where it is defined, since Keras loads no optimizer for a model that overrides `compile`.
    owner = next(base for base in keras.Model.__mro__ if "compile" in vars(base))
    if owner not in _watched:
        _watched.add(owner)
        imports.wrap_attribute(owner, "compile", _compile)
        tf.config.run_functions_eagerly = _switch


def compile_site(model: Any) -> Site | None:
    """The call that set the model's mode. None if later code changed that mode."""
    site, mode = vars(model).get(_COMPILED, lambda: (None, None))()
    return site if site and site.callee == "compile" and mode == _mode_of(model) else None


def always_eager_at() -> Site | None:
    return _always_eager_at[-1] if _always_eager_at else None


def _mode_of(model: Any) -> list[int]:
    return [bool(model.run_eagerly), bool(model.jit_compile), private.steps_an_execution(model)]


def _compile(real: Callable[..., None], model: Any, *args: Any, **named: Any) -> None:
    real(model, *args, **named)
    seen = Site.of_caller(), _mode_of(model)
    vars(model)[_COMPILED] = lambda: seen  # Keras would save a plain container


def _switch(run_eagerly: bool) -> None:
    _always_eager_at.append(Site.of_caller())
    set_always_eager(run_eagerly)
