"""The ``skepd`` command."""

import io
import sys
from collections.abc import Sequence

from skepd._command._arguments import parse
from skepd._command._run import run_audit

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack a label's script
    try:
        run_audit(parse(arguments))
    except KeyboardInterrupt:
        return _fail("interrupted.", _INTERRUPTED)
    except MemoryError:
        return _fail("out of memory. Leave columns out with --ignore, or split the file by rows.")
    except OSError as error:
        if error.filename is None:
            return _fail(str(error))
        return _fail(
            f"{error.filename}: {error.strerror}. Check the path, and close the file if it is open."
        )
    except (ValueError, ImportError) as error:
        return _fail(str(error))
    return 0


def _fail(message: str, status: int = 2) -> int:
    print("skepd: error:", *message.splitlines(), file=sys.stderr)
    return status
