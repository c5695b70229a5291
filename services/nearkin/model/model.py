"""A model: one version of the data and of each list, which together answer queries."""

from collections.abc import Mapping
from functools import cached_property

from nearkin._native import Ranker
from nearkin.errors import NotFoundError, quoted
from nearkin.model.dataset import Dataset
from nearkin.model.lists import Lists, ListSpec
from nearkin.model.methods import Method, Methods
from nearkin.model.queries import Query
from nearkin.v1 import recommend_pb2 as pb

_RANKERS_KEPT = 64


class Model:
    """Immutable. No list is ahead of the data, though any may trail it."""

    def __init__(self, methods: Methods, data: Dataset, lists: Mapping[ListSpec, Lists]) -> None:
        self.methods = methods
        self.data = data
        self.lists = lists
        self._rankers: dict[Method, Ranker] = {}

    @cached_property
    def version(self) -> str:
        lists = (f"{spec.name}@{lists.position}" for spec, lists in self.lists.items())
        return " ".join([f"alpha={self.methods.settings.alpha}", *lists])

    def reflects(self, position: int, specs: list[ListSpec]) -> bool:
        """Whether the data and those of `specs` that are maintained have reached `position`."""
        maintained = (self.lists[spec] for spec in specs if spec in self.lists)
        return self.data.position >= position and all(lists.position >= position for lists in maintained)

    def is_quick(self, query: Query) -> bool:
        """Whether `answer` computes no list."""
        return self._maintained_ranker(query) is not None

    def answer(self, query: Query) -> bytes:
        """The serialised response. The subjects' own lists are computed on demand if they are not here."""
        method, subjects, count, exclude, is_batch = query
        if (side := method.similar_side) and not self.data.native.degree(side, subjects[0]):
            raise NotFoundError(f"{side.name} {quoted(subjects[0])} has no ratings or interactions")
        ranker = self._maintained_ranker(query) or self._ranker(method, self._on_demand(query))
        return ranker.answer(subjects, is_batch, count, exclude, method.sources, self._trailer, self.methods.threads)

    @cached_property
    def _trailer(self) -> bytes:
        return pb.RecommendResponse(position=self.data.position, model_version=self.version).SerializeToString()

    def _maintained_ranker(self, query: Query) -> Ranker | None:
        method = query.method
        ranker = self._rankers.get(method)
        if ranker is None:
            if not all(term.spec in self.lists for term in method.terms):
                return None
            ranker = self._ranker(method, self.lists)
            if len(self._rankers) < _RANKERS_KEPT:
                self._rankers[method] = ranker
        # Recommendations make do without a list that the worker has yet to build, since fill can stand in for it.
        return None if method.similar_side and not ranker.has_row(query.subjects[0]) else ranker

    def _on_demand(self, query: Query) -> dict[ListSpec, Lists]:
        lists = {} if query.method.similar_side else dict(self.lists)
        for spec in {term.spec for term in query.method.terms} - lists.keys():
            lists[spec] = Lists.of_rows(spec, self.data, query.subjects, self.methods.threads)
        return lists

    def _ranker(self, method: Method, lists: Mapping[ListSpec, Lists]) -> Ranker:
        terms = [(term.signal, lists[term.spec].native, term.weight) for term in method.terms]
        return Ranker(self.data.native, terms, method.blended)
