"""Methods: which signals a query uses, from which lists, at what weights."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from nearkin._native import Signal
from nearkin.errors import InvalidInputError, SetupError, quoted
from nearkin.model.cpu import thread_count
from nearkin.model.dataset import Side
from nearkin.model.lists import MEASURES, ListSpec, Similarity
from nearkin.settings import Settings

_SIGNALS = {Side.item: Signal.item_neighbours, Side.user: Signal.user_neighbours}
_NEIGHBOUR_METHODS = {f"{side.name}-{measure}": (side, measure) for side in _SIGNALS for measure in MEASURES}
METHODS = ("blend", "popular", *_NEIGHBOUR_METHODS)


@dataclass(frozen=True)
class Term:
    signal: Signal
    spec: ListSpec
    weight: float = 1

    @property
    def reads_many_rows(self) -> bool:
        """Other terms read only the subject's own list, which can be computed on demand."""
        return self.signal == Signal.item_neighbours


@dataclass(frozen=True, eq=False)
class Method:
    """Compared by identity, which makes it a quick key: `Methods` hands out the same object for the same request."""

    terms: tuple[Term, ...]
    blended: bool = False

    @cached_property
    def sources(self) -> list[str]:
        return [*(term.spec.signal for term in self.terms), "popular"]

    @cached_property
    def similar_side(self) -> Side | None:
        """The side of the subject and the results, if this asks for neighbours."""
        return next((term.spec.side for term in self.terms if term.signal == Signal.similar), None)

    @cached_property
    def awaited(self) -> list[ListSpec]:
        """The lists that `after` waits for. The blend's user lists may trail."""
        return [term.spec for term in self.terms if term.spec.side == Side.item or not self.blended]


POPULAR = Method(())


class Methods:
    """The methods and lists under one set of settings."""

    def __init__(self, settings: Settings, *, builds_any: bool = False) -> None:
        self.settings = settings
        self.threads = thread_count(settings.threads or None)
        self._builds_any = builds_any
        self._items = ListSpec(Side.item, Similarity("cosine"), settings.k)
        # By whether the data is rated. Pearson is undefined without ratings, so its share then goes to cosine.
        self._users = {
            True: ListSpec(Side.user, Similarity("pearson", settings.blend_shrinkage), settings.k),
            False: ListSpec(Side.user, Similarity("cosine"), settings.k),
        }
        self._extra = [self._parse_list(text.strip()) for text in settings.maintain.split(",") if text.strip()]
        self.for_user = lru_cache(256)(self._for_user)
        self.similar = lru_cache(256)(self._similar)

    def maintained(self, is_rated: bool) -> list[ListSpec]:
        """The lists that the worker keeps current."""
        return list(dict.fromkeys([self._items, self._users[is_rated], *self._extra]))

    def ever_maintained(self) -> list[ListSpec]:
        return list(dict.fromkeys(self.maintained(True) + self.maintained(False)))

    def _for_user(self, name: str, alpha: float | None, shrinkage: float, is_rated: bool) -> Method:
        if name not in METHODS:
            raise InvalidInputError(f"unknown method {quoted(name)}; there are {', '.join(METHODS)}")
        if alpha is not None and name != "blend":
            raise InvalidInputError("alpha applies only to the blend")
        if name in _NEIGHBOUR_METHODS:
            side, measure = _NEIGHBOUR_METHODS[name]
            term = Term(_SIGNALS[side], ListSpec(side, Similarity(measure, shrinkage), self.settings.k))
            if term.reads_many_rows and not self._builds_any and term.spec not in self.maintained(is_rated):
                raise SetupError(
                    f"{name} is not maintained; add {term.spec.setting} to the `maintain` setting (NEARKIN_MAINTAIN) "
                    "of the worker and of recommend"
                )
            return Method((term,))
        if shrinkage:
            raise InvalidInputError("shrinkage applies only to the pearson methods; the blend has `blend_shrinkage`")
        return POPULAR if name == "popular" else self._blend(self.settings.alpha if alpha is None else alpha, is_rated)

    def _blend(self, alpha: float, is_rated: bool) -> Method:
        if not 0 <= alpha <= 1:
            raise InvalidInputError(f"alpha must be from 0 to 1, not {alpha}")
        weights = {self._items: alpha, self._users[is_rated]: 1 - alpha}
        terms = tuple(Term(_SIGNALS[spec.side], spec, weight) for spec, weight in weights.items() if weight)
        return Method(terms, blended=True)

    def _similar(self, side: Side, measure: str, shrinkage: float, depth: int) -> Method:
        similarity = Similarity(measure.removeprefix(f"{side.name}-"), shrinkage)
        return Method((Term(Signal.similar, ListSpec(side, similarity, depth)),))

    def _parse_list(self, text: str) -> ListSpec:
        name, _, shrinkage = text.partition(":")
        try:
            side, measure = _NEIGHBOUR_METHODS[name]
            return ListSpec(side, Similarity(measure, float(shrinkage or 0)), self.settings.k)
        except (KeyError, ValueError):
            raise InvalidInputError(
                f"setting maintain: {quoted(text)} is not one of {', '.join(_NEIGHBOUR_METHODS)}, "
                "or a pearson one with its shrinkage, such as item-pearson:25"
            ) from None
