"""The private names of TensorFlow, Keras and Python on which running a script relies.

tests/probe/test_private.py checks each of them in the oldest and the newest versions.
"""

from __future__ import annotations

import inspect
import os
import pathlib
import sys
from collections.abc import Iterator
from typing import Any

IS_VALIDATED = "_should_eval"  # a model's method, which gets the epoch and validation_freq
FUNCTION = "tensorflow.python.eager.polymorphic_function.polymorphic_function:Function"
ITERATOR = "tensorflow.python.data.ops.iterator_ops:OwnedIterator"
PYTHON_CALL = "tensorflow.python.ops.script_ops:FuncRegistry.__call__"  # of a graph or of tf.data
NEXT_ELEMENT = "iterator_get_next"  # the function in which a thread waits for tf.data
_FILES = "tensorflow.python.lib.io.file_io:_pywrap_file_io"


def path_takers(read: str, write: str, remove: str, by_mode: str) -> dict[str, dict[str, str]]:
    """Where TensorFlow hands a path to C++, with the use that each leading parameter has."""
    reading = ("FileExists", "ReadFileToString", "GetChildren", "IsDirectory", "Stat")
    uses = {
        **dict.fromkeys((*reading, "BufferedInputStream"), read),
        **dict.fromkeys(("CreateDir", "RecursivelyCreateDir", "WritableFile"), write),
        **dict.fromkeys(("DeleteFile", "DeleteRecursively"), remove),
    }
    saver = "tensorflow.python.checkpoint.checkpoint:TrackableSaver"
    return {
        **{f"{_FILES}.{name}": {"filename": use} for name, use in uses.items()},
        f"{_FILES}.CopyFile": {"src": read, "target": write},
        f"{_FILES}.RenameFile": {"src": write, "target": write},
        f"{saver}.save": {"self": "", "file_prefix": write},
        f"{saver}.restore": {"self": "", "save_path": read},
        "tensorflow.python.training.py_checkpoint_reader:NewCheckpointReader": {
            "filepattern": read
        },
        "tensorflow.python.saved_model.save:save_and_return_nodes": {
            "obj": "",
            "export_dir": write,
        },
        "tensorflow.python.saved_model.load:load_partial": {"export_dir": read},
        "tensorflow.python.ops.gen_summary_ops:create_summary_file_writer": {
            "writer": "",
            "logdir": write,
        },
    }


def unconverted(function: Any) -> Any:
    """Keeps AutoGraph off it. The public `do_not_convert` would keep it off its callees too."""
    function.autograph_info__ = None
    return function


def refresh_pathlib() -> None:
    """Up to Python 3.10, pathlib holds its own references to the functions of `os`."""
    accessor = getattr(pathlib, "_normal_accessor", None)
    for name in vars(type(accessor)) if accessor else ():
        is_text_open = name == "open" and sys.version_info >= (3, 10)
        if hasattr(now := open if is_text_open else getattr(os, name, None), "__wrapped__"):
            setattr(accessor, name, now)


def steps_generator(keras: Any) -> tuple[type, str] | None:
    """The class and the method that yield an epoch's steps, in Keras 2 and in any Keras 3."""
    trainer = sys.modules.get(f"{keras.__name__}.src.backend.tensorflow.trainer")
    adapter = sys.modules.get(f"{keras.__name__}.src.engine.data_adapter")
    owner: Any = getattr(trainer, "TFEpochIterator", None) or getattr(adapter, "DataHandler", None)
    names = ("_enumerate_iterator", "enumerate_epoch", "steps")
    return next(((owner, name) for name in names if hasattr(owner, name)), None)


def executions_of(handler: Any) -> int | None:
    """How often an epoch calls the step function, if Keras knows."""
    is_keras_3 = hasattr(handler, "num_batches")
    steps = handler.num_batches if is_keras_3 else handler.inferred_steps
    return -(-int(steps) // steps_an_execution(handler)) if steps and steps > 0 else None


def steps_an_execution(handler: Any) -> int:
    """Of a model too. Keras 2 holds it in a variable, which may be mirrored."""
    count = vars(handler).get("_steps_per_execution", vars(handler).get("steps_per_execution"))
    return int(count.numpy() if hasattr(count, "numpy") else count or 1)


def end_epoch(handler: Any) -> None:
    """What Keras 3's generator would have done at its end. Keras 2 does it elsewhere."""
    if adapter := getattr(handler, "data_adapter", None):
        adapter.on_epoch_end()


def keras_of(model: Any) -> Any:
    """The package that it comes from: `keras` or `tf_keras`."""
    roots = (kind.__module__.partition(".")[0] for kind in type(model).__mro__)
    return sys.modules[next(root for root in roots if root in ("keras", "tf_keras"))]


def is_compiled(model: Any) -> bool:
    return bool(getattr(model, "compiled", None) or getattr(model, "_is_compiled", None))


def layers_of(model: Any) -> list[Any]:
    """Itself and all layers in it, each before those that it holds."""
    return list(model._flatten_layers())


def symbolic_inputs_of(model: Any) -> Any:
    """With their names and nesting. None unless it is a functional or sequential model."""
    holders = (vars(model), getattr(vars(model).get("_functional"), "__dict__", {}))
    found = (
        holder.get(name) for holder in holders for name in ("_inputs_struct", "_nested_inputs")
    )
    return next((inputs for inputs in found if inputs is not None), None)


def twin_of(model: Any) -> Any:
    """A model with the same layers and optimizer, which can be given another mode."""
    twin = object.__new__(type(model))
    vars(twin).update(vars(model), train_function=None)
    if "_steps_per_execution" in vars(twin):  # Keras 2, in which it is a variable
        del vars(twin)["_steps_per_execution"]
        twin._configure_steps_per_execution(steps_an_execution(model))
    return twin


def variables_of(optimizer: Any) -> list[Any]:
    variables = getattr(optimizer, "variables", [])
    return list(variables() if inspect.ismethod(variables) else variables)


def inputs_of(dataset: Any) -> list[Any]:
    return dataset._inputs()


def graphs_of(dataset: Any) -> Iterator[Any]:
    """Of the functions that this one data set calls."""
    return (wrapper.function.graph for wrapper in dataset._functions())


def has_onednn() -> bool:
    return sys.modules["tensorflow.python.util._pywrap_util_port"].IsMklEnabled()


def plain_variable(value: Any) -> Any:
    """One that no distribution strategy mirrors."""
    module = sys.modules["tensorflow.python.ops.resource_variable_ops"]
    return module.ResourceVariable(value, trainable=False)
