"""The EPD paper's networks for 28 x 28 grey images (its Table 3)."""

from torch import Tensor, nn


class MNISTNet(nn.Module):
    """The EPD paper's MNIST network: three convolutions and three dense layers, with ELU.

    It takes images of shape (n, 1, 28, 28), (n, 28, 28) or (n, 784), and returns logits.

    Parameters
    ----------
    n_classes : int, default=10
        The number of outputs.
    dropout : float, default=0.2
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
    >>> from skepd.models import MNISTNet
    >>> MNISTNet()(torch.zeros(5, 784)).shape
    torch.Size([5, 10])
    """

    def __init__(self, n_classes: int = 10, dropout: float = 0.2) -> None:
        super().__init__()
        # ELU is monotonic, so pooling first gives the same function for a quarter of the work.
        self.convolutions = nn.Sequential(
            *(nn.Conv2d(1, 8, 5, padding=2), nn.MaxPool2d(2), nn.ELU()),
            *(nn.Conv2d(8, 16, 5, padding=2), nn.MaxPool2d(2), nn.ELU()),
            *(nn.Conv2d(16, 32, 5, padding=2), nn.ELU(), nn.Flatten()),
        )
        self.dense = nn.Sequential(
            *(nn.Linear(7 * 7 * 32, 512), nn.ELU(), nn.Dropout(dropout)),
            *(nn.Linear(512, 256), nn.ELU(), nn.Dropout(dropout)),
        )
        self.output = nn.Linear(256, n_classes)

    def forward(self, X: Tensor) -> Tensor:
        """Return logits of shape (n, n_classes)."""
        return self.output(self.dense(self.convolutions(_as_images(X))))


class SVHNNet(nn.Module):
    """The EPD paper's SVHN network: a wider ``MNISTNet`` with batch normalisation.

    It takes grey images of shape (n, 1, 28, 28), (n, 28, 28) or (n, 784), and returns logits.

    Parameters
    ----------
    n_classes : int, default=10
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
    >>> from skepd.models import SVHNNet
    >>> SVHNNet()(torch.zeros(2, 1, 28, 28)).shape
    torch.Size([2, 10])
    """

    def __init__(self, n_classes: int = 10, dropout: float = 0.25) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            *(nn.Conv2d(1, 32, 5, padding=2), nn.MaxPool2d(2), nn.BatchNorm2d(32), nn.ELU()),
            *(nn.Conv2d(32, 64, 3, padding=1), nn.MaxPool2d(2), nn.BatchNorm2d(64), nn.ELU()),
            *(nn.Conv2d(64, 128, 5, padding=2), nn.BatchNorm2d(128), nn.ELU(), nn.Flatten()),
        )
        self.dense = nn.Sequential(
            *(nn.Linear(7 * 7 * 128, 3072), nn.BatchNorm1d(3072), nn.ELU(), nn.Dropout(dropout)),
            *(nn.Linear(3072, 1024), nn.BatchNorm1d(1024), nn.ELU(), nn.Dropout(dropout)),
        )
        self.output = nn.Linear(1024, n_classes)

    def forward(self, X: Tensor) -> Tensor:
        """Return logits of shape (n, n_classes)."""
        # An epoch can end in a batch of one row, which has no statistics: use the running ones.
        for layer in self.dense:
            if isinstance(layer, nn.BatchNorm1d):
                layer.train(self.training and len(X) > 1)
        return self.output(self.dense(self.convolutions(_as_images(X))))


def _as_images(X: Tensor) -> Tensor:
    if tuple(X.shape[1:]) not in ((1, 28, 28), (28, 28), (784,)):
        raise ValueError(
            "This network takes 28 x 28 grey images, of shape (n, 1, 28, 28), (n, 28, 28) or "
            f"(n, 784); got a batch of shape {tuple(X.shape)}."
        )
    return X if X.ndim == 4 else X.reshape(-1, 1, 28, 28)
