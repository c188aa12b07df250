"""The bytes that each GPU needs, for 16-bit training with the Adam optimizer."""

from gpucourse.hardware import GPU
from gpucourse.hardware.devices import CHANGED
from gpucourse.hardware.tables import rows
from gpucourse.text.language import later
from gpucourse.training.models import Model

NUMBER_BYTES = 2  # a weight, a gradient or an activation
OPTIMIZER_BYTES = 12  # an FP32 copy of the weight, and Adam's two averages
# Bytes that a layer keeps for each number of a token (Korthikanti and others, 2022, with no stored attention scores).
# Tensor parallelism divides only the second kind.
KEPT_WHOLE, KEPT_DIVISIBLE = 10, 24


def capacity(card: GPU) -> float | None:
    """None if the tables do not say."""
    name = card.device.name.removesuffix(CHANGED)
    listed = next((row["memory_gb"] for row in rows("devices") if row["device"] == name), "")
    return float(listed) * 1e9 if listed else None


def parameters_held(model: Model, split: str, gpus: int, group: int) -> float:
    if split == "expert":
        return model.attention_parameters + (model.parameters - model.attention_parameters) / group
    return model.parameters / (gpus if split == "sharded" else group)


def needs(model: Model, split: str, gpus: int, group: int, tokens: float, recompute: bool) -> dict[str, float]:
    """`tokens` are those that pass through one GPU at a time."""
    held = parameters_held(model, split, gpus, group)
    # A sharded GPU also holds the layer at work, the one that is arriving, and one layer's whole gradient.
    layer = NUMBER_BYTES * model.parameters / model.layers if split == "sharded" and gpus > 1 else 0
    kept = KEPT_WHOLE + KEPT_DIVISIBLE / (group if split == "tensor" else 1)
    in_all_layers = NUMBER_BYTES * model.layers + kept if recompute else kept * model.layers
    return {
        later("weights"): NUMBER_BYTES * held + 2 * layer,
        later("gradients"): NUMBER_BYTES * held + layer,
        later("optimizer"): OPTIMIZER_BYTES * held,
        later("activations"): tokens * model.width * in_all_layers,
    }
