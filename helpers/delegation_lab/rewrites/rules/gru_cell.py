"""GRUCell.

    nn.GRUCell(4, 8)(x, state)

becomes

    a, b = F.linear(x, weight_ih, bias_ih), F.linear(state, weight_hh, bias_hh)
    reset = torch.sigmoid(a[..., :8] + b[..., :8])
    update = torch.sigmoid(a[..., 8:16] + b[..., 8:16])
    new = torch.tanh(a[..., 16:] + reset * b[..., 16:])
    new + update * (state - new)
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, form, rule, shape


@rule("gru_cell", why="The quantizer does not know GRUCell, but it knows the two Linear layers and the gates inside.")
def gru_cell(call: GraphCall) -> Iterator[Match]:
    if (weights := call.weights(weight_ih="w_ih", weight_hh="w_hh", bias_ih="b_ih", bias_hh="b_hh")) is None:
        return
    size = shape(call.node)[-1]
    reset, update, new = f"[..., :{size}]", f"[..., {size}:{2 * size}]", f"[..., {2 * size}:]"
    written_out = form(
        "LinearGRUCell",
        "if state is None:",
        f"    state = x.new_zeros(*x.shape[:-1], {size})",
        "a, b = F.linear(x, self.weight_ih, self.bias_ih), F.linear(state, self.weight_hh, self.bias_hh)",
        f"reset = torch.sigmoid(a{reset} + b{reset})",
        f"update = torch.sigmoid(a{update} + b{update})",
        f"new = torch.tanh(a{new} + reset * b{new})",
        "return new + update * (state - new)",
        init=[f"self.weight_{side}, self.bias_{side} = old.weight_{side}, old.bias_{side}" for side in ("ih", "hh")],
        inputs=("x", "state=None"),
    )
    yield Match(call.node, [call["input"], call["hx"]], [written_out], weights)
