"""A spectrogram. Each frequency of a Fourier transform is a filter, so all of them together are a convolution.

    torch.stft(audio, 32, 16, window=self.window, return_complex=True).abs()

becomes

    real, imaginary = self.cosines(audio[:, None]), self.sines(audio[:, None])
    torch.sqrt(real * real + imaginary * imaginary)
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, behind, form, is_float, rule, shape


@rule(
    "stft",
    "fft_rfft",
    "fft_fft",
    "fft_rfft2",
    "fft_fft2",
    "fft_rfftn",
    "fft_fftn",
    why="The NPU has no complex numbers, and ExecuTorch has no Fourier transform for a Cortex-M. Cut the model after "
    "this step, its magnitude and any logarithm. Compute those in the application, as with CMSIS-DSP, and give the "
    "model the spectrum. That also keeps quiet frequencies, which INT8 rounds away.",
    kind="application",
)
def spectrum_as_input(call: GraphCall) -> Iterator[Match]:
    yield Match(call.node, [call.x], [])


@rule(
    "stft",
    why="Each frequency of a Fourier transform is a filter, so a convolution computes them with no complex numbers.",
)
def stft(call: GraphCall) -> Iterator[Match]:
    magnitude = behind(next(iter(call.node.users)), "abs") if len(call.node.users) == 1 else None
    weights = call.weights(window="window")
    if (
        not magnitude
        or weights is None
        or not is_float(call.x)
        or len(shape(call.x)) != 2
        or call.get("align_to_window")
    ):
        return
    size = call["n_fft"]
    hop, width = call["hop_length"] or size // 4, call["win_length"] or size
    bins = size if call["onesided"] is False else size // 2 + 1
    window = "old.window" if weights["window"] else f"torch.ones({width})"
    init = (
        f"window = F.pad({window}, ({(size - width) // 2}, {(size - width + 1) // 2}))",
        f"window = window / {size}**0.5" if call["normalized"] else "",
        f"turns = torch.outer(torch.arange({bins}), torch.arange({size})) % {size} / {size}",
        f"self.cosines, self.sines = (nn.Conv1d(1, {bins}, {size}, {hop}, bias=False) for _ in range(2))",
        "self.cosines.weight.data = (window * torch.cos(2 * torch.pi * turns))[:, None]",
        "self.sines.weight.data = (window * torch.sin(2 * torch.pi * turns))[:, None]",
    )
    lines = (
        "real, imaginary = self.cosines(x[:, None]), self.sines(x[:, None])",
        "return torch.sqrt(real * real + imaginary * imaginary)",
    )
    limit = "In place of stft(...).abs() with center=False. For center=True, pad the audio first."
    yield Match(magnitude.node, [call.x], [form("FilterBank", *lines, init=init, limit=limit)], weights)
