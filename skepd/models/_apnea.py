"""The EPD paper's network for windows of a slow signal (its Table 3)."""

import torch
from torch import Tensor, nn

from skepd.models._signals import as_signals

_POSITIONS = 8


class ApneaNet(nn.Module):
    """The EPD paper's apnea network: three convolutions of stride 2 and three dense layers.

    It takes windows of shape (n, channels, samples) or (n, samples), and returns logits. The first
    batch sets the number of channels. The paper's 60 samples end in 8 positions, and other lengths
    are averaged to as many, so a longer window adds no weights with which to memorise noise.

    The convolutions start from He's initialisation. With torch's smaller default, the net starts
    almost linear and blind to how much a signal swings, and may stay at chance under heavy noise.

    Parameters
    ----------
    n_classes : int, default=2
        The number of outputs.
    dropout : float, default=0.25
        The share of units dropped after each hidden dense layer.

    See Also
    --------
    make_net : Wraps the network in a skorch classifier.

    References
    ----------
    Nikolaidis, Plagemann, Kristiansen, Goebel and Kankanhalli (2021). Using under-trained deep
    ensembles to learn under extreme label noise.

    Examples
    --------
    >>> import torch
    >>> from skepd.models import ApneaNet
    >>> ApneaNet()(torch.zeros(5, 3, 180)).shape
    torch.Size([5, 2])
    """

    def __init__(self, n_classes: int = 2, dropout: float = 0.25) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            *(nn.LazyConv1d(16, 5, stride=2, padding=2), nn.ELU()),
            *(nn.Conv1d(16, 32, 5, stride=2, padding=2), nn.ELU()),
            *(nn.Conv1d(32, 64, 5, stride=2, padding=2), nn.ELU()),
        )
        for convolution in list(self.convolutions)[2::2]:
            nn.init.kaiming_uniform_(convolution.get_parameter("weight"))
        self.dense = nn.Sequential(
            *(nn.Linear(64 * _POSITIONS, 64), nn.ELU(), nn.Dropout(dropout)),
            *(nn.Linear(64, 32), nn.ELU(), nn.Dropout(dropout)),
        )
        self.output = nn.Linear(32, n_classes)

    def forward(self, X: Tensor) -> Tensor:
        """Return logits of shape (n, n_classes)."""
        signals, first = as_signals(X), self.convolutions[0]
        if isinstance(first, nn.LazyConv1d) and first.has_uninitialized_params():
            first.initialize_parameters(signals)
            nn.init.kaiming_uniform_(first.weight)
        features = self.convolutions(signals)
        if features.shape[-1] != _POSITIONS:
            features = features @ _averaging(features.shape[-1], features.device).to(features)
        return self.output(self.dense(features.flatten(1)))


def _averaging(length: int, device: torch.device) -> Tensor:
    """Adaptive average pooling as a matrix, which is several times faster on a CPU."""
    sample = torch.arange(length, device=device)[:, None]
    position = torch.arange(_POSITIONS, device=device)
    starts_before_the_end = sample * _POSITIONS < (position + 1) * length
    ends_after_the_start = (sample + 1) * _POSITIONS > position * length
    overlaps = starts_before_the_end & ends_after_the_start
    return overlaps / overlaps.sum(dim=0)
