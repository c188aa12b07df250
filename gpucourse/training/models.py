"""The size of a transformer, and the arithmetic that follows from it."""

from dataclasses import dataclass

from gpucourse.text.language import tr
from gpucourse.text.spelling import amount, whole_number

MAX_LAYERS = 1000


@dataclass(frozen=True)
class Model:
    """A transformer of equal layers. A token is a vector of `width` numbers, and `sequence` tokens make one text.

    In a mixture of experts, each token uses `active_experts` of a layer's `experts`. All the parameters but
    attention's are then taken to belong to the experts.

    >>> mixture = Model(46.7e9, layers=32, width=4096, experts=8, active_experts=2)
    >>> round(mixture.active_parameters / 1e9, 1)
    13.3
    """

    parameters: float
    layers: int
    width: int
    sequence: int = 2048
    experts: int = 1
    active_experts: int = 1

    def __post_init__(self) -> None:
        whole_number(self.layers, "layers", 1, MAX_LAYERS)
        for name in ("width", "sequence", "experts"):
            whole_number(getattr(self, name), name, 1)
        whole_number(self.active_experts, "active_experts", 1, self.experts)
        if amount(self.parameters, "parameters") <= self.attention_parameters:
            raise ValueError(
                tr(
                    "With these layers and this width, attention alone has {least:,} parameters, so {parameters:g} "
                    "is too few. Give the whole number: 7 billion is 7e9.",
                    least=self.attention_parameters,
                    parameters=self.parameters,
                )
            )

    @property
    def attention_parameters(self) -> int:
        """Four square matrices in each layer."""
        return 4 * self.layers * self.width**2

    @property
    def active_parameters(self) -> float:
        """Those that one token meets."""
        others = self.parameters - self.attention_parameters
        return self.attention_parameters + others * self.active_experts / self.experts

    @property
    def forward_flops(self) -> float:
        """For one token: a multiply-add for each parameter, and attention's two products with the whole sequence."""
        return 2 * self.active_parameters + 4 * self.layers * self.width * self.sequence
