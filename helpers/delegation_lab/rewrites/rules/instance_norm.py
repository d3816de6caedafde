"""InstanceNorm, with the statistics of its input or with stored ones.

    nn.InstanceNorm2d(8)(x)

becomes

    F.group_norm(x, x.shape[1], eps=1e-05)
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, form, rule, shape


@rule("instance_norm", why="The quantizer does not know InstanceNorm, but it knows the same sum by other names.")
def instance_norm(call: GraphCall) -> Iterator[Match]:
    weights = call.weights(weight="weight", bias="bias", running_mean="running_mean", running_var="running_var")
    if weights is None or (weights["weight"] is None) != (weights["bias"] is None):
        return
    (_, _, *space), eps, affine = shape(call.x), call["eps"], weights["weight"] is not None
    per_channel = (1, -1, *[1] * len(space))
    if not call["use_input_stats"]:
        init = (
            f"scale = {'old.weight' if affine else 1} / (old.running_var + {eps}).sqrt()",
            f"self.scale = nn.Parameter(scale.view{per_channel})",
            f"self.shift = nn.Parameter(({'old.bias ' if affine else ''}- old.running_mean * scale).view{per_channel})",
        )
        yield Match(
            call.node,
            [call.x],
            [
                form(
                    "ScaleAndShift",
                    "return x * self.scale + self.shift",
                    init=init,
                    limit="The stored statistics stay as they are, even in training.",
                )
            ],
            weights,
        )
        return
    if affine:
        init_affine = ["self.weight, self.bias = old.weight, old.bias"]
        grouped = f"return F.group_norm(x, x.shape[1], self.weight, self.bias, eps={eps})"
    else:
        init_affine, grouped = [], f"return F.group_norm(x, x.shape[1], eps={eps})"
    yield Match(call.node, [call.x], [form("GroupPerChannel", grouped, init=init_affine)], weights)
