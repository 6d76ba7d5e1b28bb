"""The dataset variability paper's network for ECG waveforms (its Figure 6)."""

import torch
from torch import Tensor, nn

from skepd.models._signals import as_signals

_N_BINS = 128
# Three poolings by 2 must leave enough samples for a real FFT to have that many bins.
_MIN_SAMPLES = 8 * 2 * (_N_BINS - 1)


class FFTInceptionNet(nn.Module):
    """The "FFT model" that the dataset variability paper trains to detect atrial fibrillation.

    Four 1-D convolutions give 32 channels. The first 128 bins of their spectra form an image,
    which passes three inception blocks, global max pooling to 40 features (the layer named
    ``"pooling"``) and two dense layers.

    It takes windows of shape (n, channels, samples) or (n, samples), of at least 2,032 samples
    (the paper's are 16 s at 250 Hz), and returns logits. The first batch sets the number of
    channels.

    Parameters
    ----------
    n_classes : int, default=2
        The number of outputs.
    dropout : float, default=0.2
        The share of units dropped after the hidden dense layer.

    See Also
    --------
    make_net : Wraps the network in a skorch classifier.

    References
    ----------
    Illarionov and Khudorozhkov. Not quite unreasonable effectiveness of machine learning
    algorithms.

    Examples
    --------
    >>> import torch
    >>> from skepd.models import FFTInceptionNet
    >>> FFTInceptionNet()(torch.zeros(2, 1, 4000)).shape
    torch.Size([2, 2])
    """

    def __init__(self, n_classes: int = 2, dropout: float = 0.2) -> None:
        super().__init__()
        # An even kernel keeps the length only with uneven padding.
        pad = nn.ZeroPad1d((1, 2))
        self.convolutions = nn.Sequential(
            *(pad, nn.LazyConv1d(4, 4), nn.MaxPool1d(2), nn.ReLU()),
            *(pad, nn.Conv1d(4, 8, 4), nn.MaxPool1d(2), nn.ReLU()),
            *(pad, nn.Conv1d(8, 16, 4), nn.MaxPool1d(2), nn.ReLU()),
            *(pad, nn.Conv1d(16, 32, 4), nn.ReLU()),
        )
        self.inception = nn.ModuleList([_branches(1, 4), _branches(16, 8), _branches(28, 12)])
        self.pooling = nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Flatten())
        self.dense = nn.Sequential(nn.Linear(40, 8), nn.ReLU(), nn.Dropout(dropout))
        self.output = nn.Linear(8, n_classes)

    def forward(self, X: Tensor) -> Tensor:
        """Return logits of shape (n, n_classes)."""
        X = as_signals(X)
        if X.shape[-1] < _MIN_SAMPLES:
            raise ValueError(
                f"FFTInceptionNet needs windows of at least {_MIN_SAMPLES} samples, got "
                f"{X.shape[-1]}. Use longer windows, a higher sampling rate, or ApneaNet."
            )
        image = torch.fft.rfft(self.convolutions(X))[..., :_N_BINS].abs()
        image = image.transpose(1, 2).unsqueeze(1)  # (n, 1, frequencies, channels)
        for depth, branches in enumerate(self.inception):
            if depth:
                image = nn.functional.max_pool2d(image, (4, 2))
            image = torch.cat([branch(image) for branch in branches.children()], dim=1)
        return self.output(self.dense(self.pooling(image)))


def _branches(n_inputs: int, width: int) -> nn.ModuleList:
    """The four branches of an inception block, with 4 + 3 * width channels together."""

    def convolution(n_in: int, n_out: int, kernel: int) -> tuple[nn.Module, nn.Module]:
        return nn.Conv2d(n_in, n_out, kernel, padding=kernel // 2), nn.ReLU()

    return nn.ModuleList(
        [
            nn.Sequential(*convolution(n_inputs, 4, 1)),
            nn.Sequential(*convolution(n_inputs, 4, 1), *convolution(4, width, 3)),
            nn.Sequential(*convolution(n_inputs, 4, 1), *convolution(4, width, 3)),
            nn.Sequential(nn.MaxPool2d(3, stride=1, padding=1), *convolution(n_inputs, width, 1)),
        ]
    )
