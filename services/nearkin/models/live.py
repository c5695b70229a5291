"""The blend's signals that need no fit, and the lists that the worker maintains for them."""

from functools import lru_cache

from nearkin.data.dataset import Dataset, Side
from nearkin.models.content import has_content
from nearkin.models.lists import ListSpec, Similarity
from nearkin.models.signals import Signal
from nearkin.models.signals.content import QuickContent
from nearkin.models.signals.neighbours import ApproximateUserNeighbours, Neighbours
from nearkin.models.snapshot import Snapshot
from nearkin.settings import Settings

# The budget of the blend's user lists. They take 1.1 kB a user in each process, and a build costs users times pairs.
MOST_USERS_WITH_LISTS = 30_000
MOST_USERS_TIMES_PAIRS = 2 * 10**10


def live_signals(snapshot: Snapshot, most_items: int | None = None, most_users: int | None = None) -> dict[str, Signal]:
    """By their role in the blend."""
    of_items, of_users = live_lists(snapshot.settings, snapshot.data.is_rated)
    users = Neighbours if of_users in maintained(snapshot.settings, snapshot.data) else ApproximateUserNeighbours
    signals: dict[str, Signal] = {
        "items": Neighbours(of_items, skips_distorted=True, limit=most_items),
        "users": users(of_users, limit=most_users),
    }
    return signals | ({"content": QuickContent()} if has_content(snapshot.data) else {})


def is_within_user_list_budget(data: Dataset) -> bool:
    return data.native.size(Side.user) <= min(MOST_USERS_WITH_LISTS, affordable_rows(data))


def affordable_rows(data: Dataset) -> int:
    """How many users' lists the budget pays to compute."""
    return MOST_USERS_TIMES_PAIRS // max(sum(data.sizes[:2]), 1)


def maintained(settings: Settings, data: Dataset) -> list[ListSpec]:
    of_items, of_users = live_lists(settings, data.is_rated)
    own = [of_items, of_users] if is_within_user_list_budget(data) else [of_items]
    return list(dict.fromkeys([*own, *_parsed(settings.maintain, settings.k)]))


def ever_maintained(settings: Settings) -> list[ListSpec]:
    own = [*live_lists(settings, is_rated=True), *live_lists(settings, is_rated=False)]
    return list(dict.fromkeys([*own, *_parsed(settings.maintain, settings.k)]))


@lru_cache(8)
def _parsed(setting: str, k: int) -> tuple[ListSpec, ...]:
    return tuple(ListSpec.parse(text.strip(), k) for text in setting.split(",") if text.strip())


def live_lists(settings: Settings, is_rated: bool) -> tuple[ListSpec, ListSpec]:
    """Pearson is undefined without ratings, so its share then goes to cosine."""
    of_users = Similarity("pearson", settings.blend_shrinkage) if is_rated else Similarity("cosine")
    return ListSpec(Side.item, Similarity("cosine"), settings.k), ListSpec(Side.user, of_users, settings.k)
