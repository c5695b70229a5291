"""A snapshot: one version of the data, of each list and of each fit, which together answer queries."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from nearkin import _native
from nearkin.data.dataset import Dataset, Side
from nearkin.data.showing import Showing, showing_now
from nearkin.locks import cached_property
from nearkin.models.lists import Lists, ListSpec
from nearkin.models.preference import preference_of
from nearkin.models.training import TrainedModel, Trainer
from nearkin.progress import silent
from nearkin.settings import Settings

T = TypeVar("T")

_MEMOS_KEPT = 64


@dataclass(frozen=True)
class Needs:
    """What a query reads beside the data."""

    lists: tuple[ListSpec, ...] = ()  # in many rows, so they must be maintained
    rows: tuple[ListSpec, ...] = ()  # only the subjects' own rows, which can be computed on demand
    fits: tuple[Trainer[Any], ...] = ()
    optional_fits: tuple[Trainer[Any], ...] = ()  # fits that it can do without for a while
    lets_users_trail: bool = False  # `after` does not wait for its user lists

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            self.lists + other.lists,
            self.rows + other.rows,
            self.fits + other.fits,
            self.optional_fits + other.optional_fits,
            self.lets_users_trail or other.lets_users_trail,
        )


@dataclass(frozen=True, eq=False)
class Snapshot:
    """No list or fit is ahead of the data, though any may trail it."""

    settings: Settings
    threads: int
    data: Dataset
    lists: Mapping[ListSpec, Lists] = field(default_factory=dict)
    fits: Mapping[Trainer[Any], TrainedModel[Any]] = field(default_factory=dict)
    is_lazy: bool = False  # in process, where lists and fits are made when a query needs them
    gives_used_items: bool = False  # results are all items that have users, hidden or not, and have no titles
    memos: dict[Hashable, Any] = field(default_factory=dict, init=False)  # what queries have prepared from it

    @cached_property
    def position(self) -> int:
        return self.data.position

    @cached_property
    def version(self) -> str:
        settings = (f"{name}={value}" for name, value in self.settings.scoring().items())
        lists = (f"{spec.name}@{lists.position}" for spec, lists in self.lists.items())
        fits = (f"{trainer.name}@{fit.position}:{fit.digest:04x}" for trainer, fit in self.fits.items())
        return " ".join([*settings, *lists, *fits])

    @cached_property
    def preference(self) -> _native.Preference:
        return preference_of(self.data, self.settings.declared_scale())

    @cached_property
    def clipped(self) -> "Snapshot":
        """With outliers clipped, and so with none of the maintained lists."""
        return self._variant(data=self.data.clipped, lists={})

    @cached_property
    def of_used_items(self) -> "Snapshot":
        """For finding items that are evidence and are not shown."""
        return self._variant(gives_used_items=True)

    def with_rows(self, specs: Iterable[ListSpec], subjects: Sequence[str]) -> "Snapshot":
        """For one query: with these lists, built only for `subjects`."""
        rows = {spec: Lists.of_rows(spec, self.data, subjects, self.threads) for spec in specs}
        return self._variant(lists={**self.lists, **rows})

    def _variant(self, **changes: Any) -> "Snapshot":
        """It follows from this snapshot, and so has the same version."""
        variant = replace(self, **changes)
        vars(variant)["version"] = self.version
        return variant

    def scorer(
        self,
        signals: Sequence[Any],
        mix: _native.Mix,
        similar: Side | None = None,
        ranker: _native.Ranker | None = None,
        weights: _native.ResultWeights | None = None,
    ) -> _native.Scorer:
        data, records = self.data.clipped.native, self.showing().records
        return _native.Scorer(data, records, signals, mix, similar, self.preference, ranker, weights, self.threads)

    def showing(self) -> Showing:
        """Which items may be results now."""
        if self.gives_used_items:
            return Showing(_native.ItemRecords(), None)
        found: Showing | None = self.memos.get(Showing)
        if found is None or not found.is_current():
            found = self.remember(Showing, showing_now(self.data, self.settings.catalogue_only))
        return found

    def remember(self, key: Hashable, value: T) -> T:
        if len(self.memos) >= _MEMOS_KEPT:
            self.memos.clear()  # those in steady use are soon back
        self.memos[key] = value
        return value

    def fitted(self, trainer: Trainer[T]) -> T:
        """For a query that has this among its needs."""
        fit: TrainedModel[T] = self.fits.get(trainer) or TrainedModel.of(
            trainer, self.data, self.settings, 1, silent, None
        )
        return fit.model

    def has_fits(self, needs: Needs) -> bool:
        """Before the first write there is nothing to wait for, and a fit costs nothing."""
        usable = (trainer in self.fits and not self.fits[trainer].is_outgrown(self.data) for trainer in needs.fits)
        return all(usable) or not self.data.position

    def reflects(self, position: int, needs: Needs) -> bool:
        """Whether the data and the maintained lists among `needs` have reached `position`, and the fits are there."""
        awaited = (spec for spec in needs.lists + needs.rows if spec.side == Side.item or not needs.lets_users_trail)
        positions = (self.lists[spec].position for spec in awaited if spec in self.lists)
        return min(self.data.position, *positions, position) == position and self.has_fits(needs)
