"""``python -m skepd``, the same as the ``skepd`` command."""

import sys

from skepd._command import main

if __name__ == "__main__":
    sys.exit(main())
