"""Acts on modules as the script imports them.

Nothing is imported ahead of the script, since it may first set variables that TensorFlow reads.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any, Optional

from tfdyno.probe import private
from tfdyno.training.own_code import is_own

Wrapper = Callable[..., Any]  # gets the real function, and then that function's arguments
# Gets a module's name, its package's folders and what was found. Returns what is to be imported.
Relocate = Callable[[str, Optional[Sequence[str]], Optional[ModuleSpec]], Optional[ModuleSpec]]


class _Finder:
    """Finds nothing itself. It changes how the modules that the other finders find are loaded."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[Any], object]]] = {}
        self.compile_own: Callable[[str, str], CodeType] | None = None
        self.relocate: Relocate = lambda name, path, found: found
        self._loading, self._loaded = 0, list[str]()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        spec = self.relocate(name, path, spec)
        loader: Any = spec and spec.loader
        if loader and name in self.waiting and not isinstance(loader, type):
            loader.exec_module = functools.partial(self._load, loader.exec_module, name)
        if type(loader) is SourceFileLoader and self.compile_own and is_own(loader.path):
            compile_own, source = self.compile_own, loader.get_source
            vars(loader)["get_code"] = lambda name: compile_own(source(name) or "", loader.path)
        return spec

    def _load(self, execute: Callable[[ModuleType], None], name: str, module: ModuleType) -> None:
        """Keras imports TensorFlow and the reverse, so the actions wait until both are whole."""
        self._loading += 1
        try:
            execute(module)
            self._loaded.append(name)
        finally:
            self._loading -= 1
        while self._loaded and not self._loading:
            name = self._loaded.pop(0)
            for action in self.waiting.pop(name, ()) if name in sys.modules else ():
                action(sys.modules[name])


@functools.cache
def _finder() -> _Finder:
    sys.meta_path.insert(0, finder := _Finder())
    return finder


def compile_own_modules_with(compiler: Callable[[str, str], CodeType]) -> None:
    """`compiler` gets the source and the file of each module that the user wrote."""
    _finder().compile_own = compiler


def relocate_with(relocate: Relocate) -> None:
    _finder().relocate = relocate


def after(module: str, action: Callable[[Any], object]) -> None:
    if module in sys.modules:
        action(sys.modules[module])
    else:
        _finder().waiting.setdefault(module, []).append(action)


def wrap(target: str, wrapper: Wrapper) -> None:
    """`target` is like `module:Class.method`. One that this version lacks is passed over."""
    module, _, path = target.partition(":")
    *owners, name = path.split(".")

    def replace(owner: Any) -> None:
        for part in owners:
            owner = getattr(owner, part, None)
        if hasattr(owner, name):
            wrap_attribute(owner, name, wrapper)

    after(module, replace)


def wrap_attribute(owner: object, name: str, wrapper: Wrapper) -> None:
    real = getattr(owner, name)

    @functools.wraps(real, updated=() if isinstance(real, type) else ("__dict__",))
    def wrapped(*args: Any, **named: Any) -> Any:
        return wrapper(real, *args, **named)

    if name == "__init__":  # Keras reads its parameters, in a way that ignores `__wrapped__`
        vars(wrapped)["__signature__"] = inspect.signature(real)
    setattr(owner, name, private.unconverted(wrapped))
