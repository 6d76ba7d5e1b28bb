"""The papers' data sets, read from a folder or downloaded into it."""

from skepd.datasets._digits import load_mnist, load_svhn
from skepd.datasets._physionet import fetch_physionet

__all__ = ["fetch_physionet", "load_mnist", "load_svhn"]
