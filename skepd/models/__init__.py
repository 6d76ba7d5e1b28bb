"""The papers' networks, and a skorch classifier with their training settings."""

from skepd._extras import needs_extra

with needs_extra("torch"):
    from skepd.models._apnea import ApneaNet
    from skepd.models._digits import MNISTNet, SVHNNet
    from skepd.models._fft_inception import FFTInceptionNet
    from skepd.models._make_net import make_net

__all__ = ["ApneaNet", "FFTInceptionNet", "MNISTNet", "SVHNNet", "make_net"]

# Pickles then name this module, and keep opening when the private ones move.
for _net in (ApneaNet, FFTInceptionNet, MNISTNet, SVHNNet):
    _net.__module__ = __name__
