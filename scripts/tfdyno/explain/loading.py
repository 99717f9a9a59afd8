"""The model and the pipeline on which the rates and the fixes are timed.

They are those of a script's longest training, or come from a file's `dataset()` and `model()`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfdyno.explain.cases import DATASET, MODEL, Options, is_saved_model
from tfdyno.explain.input import faults
from tfdyno.explain.step import synthetic
from tfdyno.probe import imports, modes, private, running
from tfdyno.probe.ledger import LEDGER, Training
from tfdyno.probe.tfdata import recording
from tfdyno.probe.tfdata.stages import Stage
from tfdyno.training import devices, own_code
from tfdyno.util.errors import TfdynoError


@dataclass
class Script:
    file: Path
    seed: int
    last: Stage | None = None  # of its pipeline
    model: Any = None
    is_batched: bool = False  # known to be, whatever its stages are called
    is_always_eager: bool = False  # by `tf.config.run_functions_eagerly`
    remarks: list[str] = field(default_factory=list)
    _names: Mapping[str, Any] = field(default_factory=dict)
    _state: list[tuple[Any, Any]] | None = None  # each variable, with its value

    @classmethod
    def of_training(cls, training: Training, file: Path, seed: int, has_model: bool) -> Script:
        training.restore()
        return cls(file, seed, training.source, training.model if has_model else None, True)

    @classmethod
    def load(cls, options: Options, names: Mapping[str, Any] | None = None) -> Script:
        """Calls the file's functions. `names` are its globals, if it has been run."""
        script, parts = cls(Path(options["file"]), options["seed"]), options["parts"]
        for name in ("keras", "tf_keras"):
            imports.after(name, modes.watch_keras)
        if is_saved_model(script.file):
            script.model = script._saved_model()
            return script
        with recording.recording():
            script._names = script._imported() if names is None else names
            if DATASET in parts:
                with tf.device(devices.HOST):
                    script.last = recording.stage_of(script._dataset())
        script.model = script._model() if MODEL in parts else None
        return script

    def use_once(self, batch_size: int) -> None:
        """What a plain script would do with those functions: train for an epoch."""
        if not self.has_model:
            return
        with LEDGER.paused():
            made_up = (
                None if self.last else synthetic.dataset_for(self.model, batch_size, self.seed)
            )
        data = self.last.dataset if self.last else made_up
        with faults.blaming_a_stage(self.last):
            self.model.fit(data, shuffle=False, verbose=0)

    @property
    def has_model(self) -> bool:
        return self.model is not None

    @property
    def model_function(self) -> object:
        return self._names.get(MODEL)

    def new_model(self, precision: str | None = None) -> Any:
        """One whose mode can be changed. Only another precision needs layers of its own."""
        # That switch is the whole process's, so each trainer sets it for its own turns.
        self.is_always_eager |= tf.config.functions_run_eagerly()
        modes.set_always_eager(False)
        if not precision:
            return private.twin_of(self.model)
        policies = private.keras_of(self.model).mixed_precision
        usual = policies.global_policy()
        policies.set_global_policy(precision)
        try:
            if (model := self._model()) is self.model:  # the file builds it once, as it loads
                self._names = self._imported()
                model = self._model()
        finally:
            policies.set_global_policy(usual)
        self.rewind()
        if model.built:
            model.set_weights(self.model.get_weights())
        return model

    def rewind(self) -> None:
        """Puts the weights and the optimizer back, so that each mode's early loss is alike."""
        if self._state is None:
            variables = [*self.model.variables, *private.variables_of(self.model.optimizer)]
            self._state = [(variable, variable.numpy()) for variable in variables]
        for variable, value in self._state:
            variable.assign(value)

    def _imported(self) -> Mapping[str, Any]:
        return running.run_file(self.file, [], self.file.stem)

    def _function(self, name: str) -> Callable[[], Any]:
        if not callable(function := self._names.get(name)):
            raise TfdynoError(f"{name} in {self.file.name} must be a function, called as {name}()")
        return function

    def _dataset(self) -> Any:
        if not isinstance(dataset := self._function(DATASET)(), tf.data.Dataset):
            raise self._wrong(DATASET, dataset, "tf.data.Dataset")
        return dataset

    def _model(self) -> Any:
        if not hasattr(model := self._function(MODEL)(), "make_train_function"):
            raise self._wrong(MODEL, model, "Keras model")
        if not private.is_compiled(model):
            raise TfdynoError(f"model() in {self.file.name} must call compile() on its model")
        return model

    def _wrong(self, name: str, result: object, wanted: str) -> TfdynoError:
        kind = type(result).__name__
        return TfdynoError(
            f"{name}() in {self.file.name} returns {kind}. It must return one {wanted}"
        )

    def _saved_model(self) -> Any:
        import keras

        try:
            model = keras.models.load_model(self.file)
        except (TypeError, ValueError, KeyError) as error:
            raise TfdynoError(
                f"Keras cannot load {self.file.name} ({own_code.described(error)}). If it has code "
                "of its own, write a Python file whose model() imports that and loads it"
            ) from error
        if not (private.is_compiled(model) and model.optimizer and model.loss):
            model.compile("adam", "mse")
            self.remarks[:] = ["The saved model is not compiled, so it trained with Adam on MSE."]
        return model
