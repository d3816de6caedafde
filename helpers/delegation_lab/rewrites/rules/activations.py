"""Activations that the quantizer does not know, from ones that it does.

    F.softplus(x)

becomes

    F.relu(x) + torch.log(1 + torch.exp(-x.abs()))

and

    F.relu6(x)

becomes

    F.hardtanh(x, 0.0, 6.0)
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, form, rule

_LEAST_THRESHOLD = 15  # above it Softplus is x, which the smooth curve then is too, to within float32


@rule("mish", why="The quantizer does not know Mish, but it knows each step of its definition.")
def mish(call: GraphCall) -> Iterator[Match]:
    lines = "softplus = F.relu(x) + torch.log(1 + torch.exp(-x.abs()))", "return x * torch.tanh(softplus)"
    yield Match(call.node, [call.x], [form("WrittenOutMish", *lines)])


@rule("mish", why="SiLU has much the same curve as Mish, and is far less work for the NPU.", kind="retrain")
def silu_for_mish(call: GraphCall) -> Iterator[Match]:
    yield Match(call.node, [call.x], [form("PlainSiLU", "return F.silu(x)")])


@rule("softplus", why="The quantizer does not know Softplus, but it knows each step of its definition.")
def softplus(call: GraphCall) -> Iterator[Match]:
    beta = call["beta"]
    if beta > 0 and call["threshold"] >= _LEAST_THRESHOLD:
        times, over = ("", "") if beta == 1 else (f"{beta} * ", f" * {1 / beta}")
        line = f"return F.relu(x) + torch.log(1 + torch.exp(-{times}x.abs())){over}"
        yield Match(call.node, [call.x], [form("WrittenOutSoftplus", line)])


@rule("relu6", why="The quantizer knows the hardtanh that nn.ReLU6 calls, and not F.relu6.")
def relu6(call: GraphCall) -> Iterator[Match]:
    yield Match(call.node, [call.x], [form("ClampedReLU6", "return F.hardtanh(x, 0.0, 6.0)")])
