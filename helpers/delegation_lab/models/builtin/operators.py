"""The operators that can be dropped into a built-in network, by name.

Each is one Python expression, so the code that a student reads is the code that is compiled.
`x` is the NCHW input and `C` is its number of channels.
"""

from __future__ import annotations

from ...core.errors import unknown

OPERATORS = {
    "adaptive_avg_pool": "nn.AdaptiveAvgPool2d(3)",
    "adaptive_max_pool": "nn.AdaptiveMaxPool2d(4)",
    "avg_pool_2": "nn.AvgPool2d(2)",
    "avg_pool_4": "nn.AvgPool2d(4)",
    "conv_transpose": "nn.ConvTranspose2d(C, C, 2, stride=2)",
    "cumsum": "torch.cumsum(x, 3)",
    "elu": "nn.ELU()",
    "flip": "torch.flip(x, [3])",
    "gelu": "nn.GELU()",
    "group_norm": "nn.GroupNorm(1, C)",
    "hardswish": "nn.Hardswish()",
    "instance_norm": "nn.InstanceNorm2d(C)",
    "layer_norm": "F.layer_norm(x, x.shape[-1:])",
    "lrn": "nn.LocalResponseNorm(5)",
    "matmul": "x @ x.transpose(2, 3)",
    "max_pool_4": "nn.MaxPool2d(4)",
    "mish": "nn.Mish()",
    "normalize": "F.normalize(x, dim=1)",
    "prelu": "nn.PReLU()",
    "reflection_pad": "nn.ReflectionPad2d(1)",
    "relu": "nn.ReLU()",
    "replication_pad": "nn.ReplicationPad2d(1)",
    "roll": "torch.roll(x, 1, dims=3)",
    "sigmoid": "nn.Sigmoid()",
    "silu": "nn.SiLU()",
    "softmax": "nn.Softmax(dim=1)",
    "softplus": "nn.Softplus()",
    "sort": "torch.sort(x, dim=3).values",
    "std": "torch.std(x, dim=3, keepdim=True)",
    "topk": "torch.topk(x, 4, dim=3).values",
    "upsample_bicubic": "nn.Upsample(scale_factor=2, mode='bicubic')",
    "upsample_bilinear": "nn.Upsample(scale_factor=2, mode='bilinear')",
    "upsample_nearest": "nn.Upsample(scale_factor=2, mode='nearest')",
    "where": "torch.where(x > 0, x, 0.5 * x)",
}
# The lessons' own layers. The playground does not list them.
FOR_LESSONS = {
    "lrn_in_a_row": "InARow(C)",
    "lrn_side_by_side": "SideBySide(C)",
    "group_per_channel": "nn.GroupNorm(C, C, affine=False)",
    "residual_16": "Residual(C, 16)",
    "residual_17": "Residual(C, 17)",
    "wide_head": "WideHead(C)",
    "features_and_head": "FeaturesAndHead(C)",
    "copied_features_and_head": "CopiedFeaturesAndHead(C)",
}
NAMES = (*OPERATORS, *FOR_LESSONS)
POSITIONS = ("first", "middle", "last")


def expression(name: str) -> str:
    if name not in NAMES:
        raise unknown("operator", name, OPERATORS)
    return (OPERATORS | FOR_LESSONS)[name]
