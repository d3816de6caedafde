"""Pools with a long stride, pools along one axis, and adaptive max pools.

    F.avg_pool2d(x, 4)

becomes

    F.avg_pool2d(F.avg_pool2d(x, (2, 2)), (2, 2), stride=(2, 2))

and

    F.adaptive_max_pool2d(x, 4)  # on 8×8

becomes

    F.max_pool2d(x, (2, 2), stride=(2, 2))
"""

from collections.abc import Iterator, Sequence

from ..candidates import Form
from ..rule import GraphCall, Match, both_sides, form, only_for_size, rule, shape

LONGEST_STRIDE = 3  # on an Ethos-U55 or U65
_MOST_SLICES = 8  # along one axis


@rule(
    "avg_pool1d",
    "avg_pool2d",
    "max_pool1d",
    "max_pool2d",
    why=f"An Ethos-U55 or U65 pools with a stride of at most {LONGEST_STRIDE}. ExecuTorch splits only some max pools "
    "to fit.",
)
def long_stride_pool(call: GraphCall) -> Iterator[Match]:
    axes, average = int(call.op[-2]), call.op.startswith("avg")
    kernel, padding = call.each_axis("kernel_size", axes), call.each_axis("padding", axes)
    stride = call.each_axis("stride", axes) or kernel
    sizes = [size + 2 * pad for size, pad in zip(shape(call.x)[-axes:], padding, strict=True)]
    whole_windows = tuple((size - k) // s + 1 for size, k, s in zip(sizes, kernel, stride, strict=True))
    if average:
        plain = not call.get("divisor_override") and (call["count_include_pad"] or not any(padding))
    else:
        plain = set(call.each_axis("dilation", axes)) == {1}
    if plain and max(stride) > LONGEST_STRIDE and whole_windows == shape(call.node)[-axes:]:
        # A repeated edge changes no maximum, since every window that reaches the padding holds that edge.
        mode = "" if average else ', mode="replicate"'
        first = [f"x = F.pad(x, {both_sides(padding)}{mode})"] if any(padding) else []
        one_window = any(size - k < s for size, k, s in zip(sizes, kernel, stride, strict=True))
        limit = only_for_size(shape(call.x)[-axes:]) if one_window or call["ceil_mode"] else ""
        yield Match(call.node, [call.x], [_pool(call.op, sizes, kernel, stride, first, limit)])


@rule(
    "avg_pool1d",
    "max_pool1d",
    "adaptive_avg_pool1d",
    why="The quantizer knows 2-D pools only, so a 1-D pool stays in float. It is the same as a 2-D pool of one row.",
)
def pool_of_one_row(call: GraphCall) -> Iterator[Match]:
    if call.op == "adaptive_avg_pool1d":
        arguments = [(1, *call.each_axis("output_size", 1))]
    else:
        (kernel,), (padding,) = call.each_axis("kernel_size", 1), call.each_axis("padding", 1)
        (stride,) = call.each_axis("stride", 1) or (kernel,)
        if stride > LONGEST_STRIDE:
            return  # `long_stride_pool` takes it
        arguments = [(1, kernel), (1, stride), (0, padding)]
        if call.op == "avg_pool1d":
            arguments += [call["ceil_mode"], call["count_include_pad"]]
        else:
            arguments += [(1, *call.each_axis("dilation", 1)), call["ceil_mode"]]
    pooled = f"F.{call.op.replace('1d', '2d')}(x.unsqueeze(-2), {', '.join(map(str, arguments))})"
    yield Match(call.node, [call.x], [form("PoolOfOneRow", f"return {pooled}.squeeze(-2)")])


@rule(
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    why="There is no NPU lowering of an adaptive max pool. With fixed shapes, its windows are known beforehand.",
)
def adaptive_max_pool(call: GraphCall) -> Iterator[Match]:
    if (values := call.only_result()) is None:
        return
    axes = int(call.op[-2])
    sizes, outputs = shape(call.x)[-axes:], shape(values)[-axes:]
    if not all(outputs):
        return
    if not any(size % count for size, count in zip(sizes, outputs, strict=True)):
        window = tuple(size // count for size, count in zip(sizes, outputs, strict=True))
        yield Match(values, [call.x], [_pool(f"max_pool{axes}d", sizes, window, window, [], only_for_size(sizes))])
    elif max(outputs) <= _MOST_SLICES:
        lines = []
        for axis, size, count in zip(range(-axes, 0), sizes, outputs, strict=True):
            spans = [(n * size // count, -(-(n + 1) * size // count)) for n in range(count)]
            piece = "x[..., a:b, :]" if axis == -2 else "x[..., a:b]"
            one = f"{piece}.amax({axis}, keepdim=True)"
            lines.append(f"x = torch.cat([{one} for a, b in {spans}], dim={axis})")
        yield Match(values, [call.x], [form("MaxOfSlices", *lines, "return x", limit=only_for_size(sizes))])


def _pool(
    op: str, sizes: Sequence[int], kernel: Sequence[int], stride: Sequence[int], first: list[str], limit: str
) -> Form:
    """An unpadded pool, as pools of short strides. A factor that kernel and stride share is pooled by itself."""
    lines, kernel, back = list(first), list(kernel), ""
    if op.endswith("1d"):  # see `pool_of_one_row`
        op, sizes, kernel, stride = op.replace("1d", "2d"), (1, *sizes), [1, *kernel], (1, *stride)
        lines, back = [*lines, "x = x.unsqueeze(-2)"], ".squeeze(-2)"
    single = [size - k < s for size, k, s in zip(sizes, kernel, stride, strict=True)]  # one window takes no step
    if any(one and size > k for one, size, k in zip(single, sizes, kernel, strict=True)):
        lines.append(f"x = x[..., {', '.join(f':{k}' if one else ':' for one, k in zip(single, kernel, strict=True))}]")
    stride = [1 if one else s for one, s in zip(single, stride, strict=True)]
    while max(factors := tuple(map(_shared_factor, kernel, stride))) > 1:
        lines.append(f"x = F.{op}(x, {factors})")
        kernel, stride = ([n // factor for n, factor in zip(ns, factors, strict=True)] for ns in (kernel, stride))
    short = tuple(s if s <= LONGEST_STRIDE else 1 for s in stride)
    last = f"return F.{op}(x, {tuple(kernel)}, stride={short})"
    if short == tuple(stride):
        return form("ShortStridePool", *lines, last + back, limit=limit)
    picked = ", ".join(":" if s <= LONGEST_STRIDE else f"::{s}" for s in stride)
    return form(
        "ShortStridePool", *lines, f"{last}[..., {picked}]{back}.contiguous()  # some of all the windows", limit=limit
    )


def _shared_factor(kernel: int, stride: int) -> int:
    return next((n for n in (3, 2) if stride > LONGEST_STRIDE and kernel % n == stride % n == 0), 1)
