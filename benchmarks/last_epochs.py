"""The paper scores a net by the mean over its last epochs."""

import torch
from skorch.callbacks import Callback


class LastPredictions(Callback):
    """Keeps the test predictions of the last epochs, which training never sees."""

    def __init__(self, X_test, n_epochs):
        self.X_test, self.n_epochs = X_test, n_epochs

    def on_epoch_end(self, net, **_):
        if len(net.history) > net.max_epochs - self.n_epochs:
            batches = torch.from_numpy(self.X_test).split(1024)
            with torch.no_grad():
                logits = torch.cat([net.module_.eval()(batch.to(net.device)) for batch in batches])
            net.history.record("test_predictions", logits.argmax(dim=1).cpu().numpy())
