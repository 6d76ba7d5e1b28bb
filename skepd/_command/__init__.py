"""The ``skepd`` command."""

import argparse
import io
import sys
import traceback
from collections.abc import Sequence

from skepd._command._arguments import parse
from skepd._command._check import run_check
from skepd._command._predict import run_predict
from skepd._command._run import run_audit

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack a label's script
    try:
        options = parse(arguments)
        if options.command == "check":
            return _without_crashing(options)
        return {"audit": run_audit, "predict": run_predict}[options.command](options)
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


def _without_crashing(options: argparse.Namespace) -> int:
    """Python's status for a crash is 1, which a script would take for the verdict."""
    try:
        return run_check(options)
    except (MemoryError, OSError, ValueError, ImportError):
        raise
    except Exception:
        traceback.print_exc()
        return _fail("the check could not be finished.")


def _fail(message: str, status: int = 2) -> int:
    print("skepd: error:", *message.splitlines(), file=sys.stderr)
    return status
