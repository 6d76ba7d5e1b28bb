"""Members are under-trained on purpose, so they must not warn that they did not converge."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sklearn.exceptions import ConvergenceWarning

from skepd._compat import is_inside_joblib
from skepd._warnings import filtering

_IS_MEMBER = ContextVar("is a member", default=False)


class _MatchesMembers(type):
    def __subclasscheck__(cls, category: type) -> bool:
        if not issubclass(category, ConvergenceWarning):
            return category is cls
        # scikit-learn hands the filters on to a member's own workers.
        return _IS_MEMBER.get() or is_inside_joblib()


class MembersConvergenceWarning(Warning, metaclass=_MatchesMembers):
    """All threads share the filters, but one for this category leaves the other threads alone."""


@contextmanager
def not_converging() -> Iterator[None]:
    token = _IS_MEMBER.set(True)
    try:
        with filtering("ignore", category=MembersConvergenceWarning):
            yield
    finally:
        _IS_MEMBER.reset(token)
