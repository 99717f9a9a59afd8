"""The inference study: four ways to get a Keras model's predictions, singly and in batches."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from tfdyno.measure.cases import Case, with_references
from tfdyno.results.runs import Metric
from tfdyno.studies.inference.settings import InferenceSettings
from tfdyno.studies.study import (
    MNIST_PIXELS,
    STARTUP_AND_FIRST_CALL,
    TENSORFLOW,
    TENSORFLOW_ENVIRONMENTS,
    TENSORFLOW_LIBRARIES,
    Context,
    Need,
    Study,
)
from tfdyno.studies.training import digest_models, for_device

PREDICT = "predict"
LATENCY = "latency"  # the timings of single calls
# Each variant's `infer`, which takes and gives NumPy arrays. The report shows these lines.
CODE = {
    PREDICT: "def infer(x):\n    return model.predict(x, batch_size={batch_size}, verbose=0)",
    "call": "def infer(x):\n    return model(x, training=False).numpy()",
    **{
        name: f"compiled = tf.function(lambda x: model(x, training=False){more})\n"
        "def infer(x):\n    return compiled(x).numpy()"
        for name, more in (("graph", ""), ("xla", ", jit_compile=True"))
    },
}


class Options(TypedDict, total=False):
    model: str
    digest: str  # of the user's file, if the model is theirs
    batch_size: int
    calls: int
    seconds: float
    seed: int
    code: str
    only_steady: bool  # no more calls than fit into `seconds`


def _cases(settings: InferenceSettings, context: Context) -> list[Case]:
    cases = []
    for model in for_device(settings.models, context.device):
        common = Options(model=model, seconds=settings.seconds, seed=context.seed)
        if model in context.digests:
            common["digest"] = context.digests[model]
        for size in (1, settings.batch_size):
            sized = common | Options(batch_size=size, calls=settings.calls if size == 1 else 1)
            for variant, code in CODE.items():
                options = sized | Options(code=code.format(batch_size=size))
                key = Path(model).name, variant, context.device, str(size)
                cases.append(Case("inference", *key, settings=options))
    return with_references(cases, lambda case: case.as_variant(PREDICT))


def _needs(settings: InferenceSettings, device: str) -> Iterator[Need]:
    size = settings.batch_size
    yield Need(f"inference.batch_size {size:,}", memory=4 * size * MNIST_PIXELS)


STUDY = Study(
    folder=Path(__file__).parent,
    settings=InferenceSettings,
    cases=_cases,
    needs=_needs,
    usual_seconds=33,
    runners=dict.fromkeys(("cpu", "gpu"), f"{__name__}.runner"),
    environments=TENSORFLOW_ENVIRONMENTS,
    main_libraries=TENSORFLOW,
    libraries=TENSORFLOW_LIBRARIES,
    packages=("training",),
    metrics=(*STARTUP_AND_FIRST_CALL, Metric("step_flops", "FLOP")),
    data="data/preprocessed",
    digests=lambda settings: digest_models(settings.models, "inference.models"),
    process_of=lambda case: case.workload * ("digest" in case.settings),
)
