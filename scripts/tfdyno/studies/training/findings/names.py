"""Models and back ends, as sentences name them."""

from tfdyno.measure.cases import Case
from tfdyno.studies.training import CLASSIC, RESNET50

BACKENDS = {"": "TensorFlow", "jax": "JAX", "torch": "PyTorch"}
_MODELS = {
    "cnn": "CNN",
    "mlp": "MLP",
    "transformer": "transformer",
    "resnet": "ResNet",
    RESNET50: "ResNet-50",
    CLASSIC: "CNN for 12 epochs",
}


def model(case: Case) -> str:
    return _MODELS.get(case.workload, f"model {case.workload}")


def with_backend(case: Case) -> str:
    return model(case) + f" on {BACKENDS.get(case.backend)}" * bool(case.backend)
