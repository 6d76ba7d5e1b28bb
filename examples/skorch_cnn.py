"""A convolutional net of your own, on digits of which 35% carry the next digit's label."""

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from skorch import NeuralNetClassifier
from torch import nn

from skepd import EPDClassifier, NoiseTransition


class SmallCNN(nn.Sequential):
    def __init__(self):
        super().__init__(
            *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
            *(nn.Linear(16 * 4 * 4, 64), nn.ReLU(), nn.Linear(64, 10)),
        )


digits = load_digits()
images = (digits.images[:, None] / 16).astype(np.float32)
X_train, X_test, y_train, y_test = train_test_split(images, digits.target, random_state=0)
y_given = NoiseTransition("pair", 0.35, random_state=0).fit_transform(y_train)

net = NeuralNetClassifier(
    SmallCNN,
    criterion=nn.CrossEntropyLoss,
    optimizer=torch.optim.Adam,
    lr=0.01,
    max_epochs=20,
    iterator_train__shuffle=True,
    train_split=None,
    verbose=0,
    device="cuda" if torch.cuda.is_available() else "cpu",
)
model = EPDClassifier(net, n_members=6, random_state=0, verbose=1).fit(X_train, y_given)
torch.manual_seed(0)
print(f"plain training: {net.fit(X_train, y_given).score(X_test, y_test):.3f}")
print(f"EPD: {model.score(X_test, y_test):.3f}")
print(f"The members trained for {model.member_epochs_} epochs.")
