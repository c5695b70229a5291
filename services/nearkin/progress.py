"""How long work tells its caller how far it is."""

from collections.abc import Callable
from typing import TypeAlias

# Called now and then with the name of a stage and the share of it that is done. Raising cancels the work.
Progress: TypeAlias = Callable[[str, float], None]


def silent(stage: str, share: float) -> None:
    """Report to nobody."""
