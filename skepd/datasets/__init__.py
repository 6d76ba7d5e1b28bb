"""The papers' data sets, read from a folder or downloaded into it."""

from skepd.datasets._digits import load_mnist, load_svhn

__all__ = ["load_mnist", "load_svhn"]
