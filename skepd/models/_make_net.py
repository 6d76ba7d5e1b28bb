"""A skorch classifier with the papers' training settings."""

from typing import Any

import torch
from skorch import NeuralNetClassifier


def make_net(module: Any, **skorch_options: Any) -> NeuralNetClassifier:
    """Wrap a network that returns logits in a skorch classifier with the papers' settings.

    The settings are cross-entropy, Adam at a learning rate of 0.001 and shuffled batches of 128,
    with no validation split and no printing.

    Parameters
    ----------
    module : torch.nn.Module class or instance
        Prefer the class: skorch never initialises an instance again, so all its copies start
        from the same weights.
    **skorch_options : dict
        Any argument of ``skorch.NeuralNetClassifier``, such as ``max_epochs`` (10 unless
        given), ``device`` or ``module__n_classes``. They override the settings above.

    Returns
    -------
    net : skorch.NeuralNetClassifier
        Unfitted. On its own it takes float32 ``X`` and int64 labels counted from 0.

    See Also
    --------
    skepd.EPDClassifier : Trains the net on labels that may be wrong.

    Examples
    --------
    >>> import numpy as np
    >>> from skepd.models import MNISTNet, make_net
    >>> net = make_net(MNISTNet, module__n_classes=3, max_epochs=1)
    >>> X = np.zeros((6, 28, 28), dtype=np.float32)
    >>> net.fit(X, np.arange(6) % 3).predict_proba(X).shape
    (6, 3)
    """
    settings = {
        "criterion": torch.nn.CrossEntropyLoss,
        "optimizer": torch.optim.Adam,
        "lr": 0.001,
        "batch_size": 128,
        "iterator_train__shuffle": True,
        "train_split": None,
        "verbose": 0,
    }
    return NeuralNetClassifier(module, **settings | skorch_options)
