"""Labels of users, such as a country or a segment. A user has at most one value for each name."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, compress, groupby
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from nearkin.data.user_updates import UserLabel
from nearkin.data.words import label_key
from nearkin.locks import cached_property


def _no_indexes() -> NDArray[np.uint32]:
    return np.empty(0, np.uint32)


@dataclass(frozen=True)
class _Vocabulary:
    """The labels that somebody has. Most changes add none, and so share this with its indexes."""

    labels: tuple[UserLabel, ...] = ()
    # Of each label's key. Unlike an index, these pass to the next version with no work for each label.
    hashes: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))

    @cached_property
    def numbers(self) -> dict[UserLabel, int]:
        return {label: number for number, label in enumerate(self.labels)}

    def extended(self, labels: Collection[UserLabel]) -> "_Vocabulary":
        hashes = np.array([hash(_key(label)) for label in labels], np.int64)
        return _Vocabulary((*self.labels, *labels), np.concatenate([self.hashes, hashes]))

    def only(self, is_kept: NDArray[np.bool_]) -> "_Vocabulary":
        return _Vocabulary(tuple(compress(self.labels, is_kept.tolist())), self.hashes[is_kept])

    def spellings(self, label: UserLabel) -> list[int]:
        """The numbers of the labels that compare as equal to it."""
        key = _key(label)
        (candidates,) = (self.hashes == hash(key)).nonzero()
        return [number for number in candidates.tolist() if _key(self.labels[number]) == key]


def _key(label: UserLabel) -> UserLabel:
    """Values are compared as the labels of items are."""
    return label[0], label_key(label[1])


@dataclass(frozen=True)
class UserLabels:
    """One version of all users' labels: a row for each label of each user, in order of the user's index."""

    users: NDArray[np.uint32] = field(default_factory=_no_indexes)
    numbers: NDArray[np.uint32] = field(default_factory=_no_indexes)  # of each row's label in the vocabulary
    vocabulary: _Vocabulary = field(default_factory=_Vocabulary)
    sizes: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))  # how many users have each label

    @classmethod
    def from_columns(
        cls, users: NDArray[np.uint32], numbers: NDArray[np.uint32], labels: Collection[UserLabel]
    ) -> "UserLabels":
        """Raises ValueError if they do not fit each other."""
        if len(users) != len(numbers) or (users[1:] < users[:-1]).any() or (numbers >= len(labels)).any():
            raise ValueError("the labels of its users are malformed")
        return cls(users, numbers, _Vocabulary().extended(labels), np.bincount(numbers, minlength=len(labels)))

    def __len__(self) -> int:
        return len(self.users)

    def of(self, user: int) -> dict[str, str]:
        """In order of name."""
        index = np.uint32(user)  # with a Python integer, NumPy would convert the whole array
        rows = slice(self.users.searchsorted(index), self.users.searchsorted(index, "right"))
        return dict(sorted(self.vocabulary.labels[number] for number in self.numbers[rows].tolist()))

    def of_each(self, users: NDArray[np.uint32]) -> dict[int, dict[str, str]]:
        """The labels of those of the users who have any."""
        rows = self._rows_of(np.unique(users))
        return dict(self._by_user(self.users[rows], self.numbers[rows]))

    def all(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each user who has labels, with them."""
        return self._by_user(self.users, self.numbers)

    def _by_user(self, users: NDArray[np.uint32], numbers: NDArray[np.uint32]) -> Iterator[tuple[int, dict[str, str]]]:
        for user, rows in groupby(zip(users.tolist(), numbers.tolist(), strict=True), itemgetter(0)):
            yield user, dict(self.vocabulary.labels[number] for _, number in rows)

    def _rows_of(self, users: NDArray[np.uint32]) -> list[int]:
        starts, ends = (self.users.searchsorted(users, side).tolist() for side in ("left", "right"))
        return list(chain.from_iterable(map(range, starts, ends)))

    def users_with(self, name: str, value: str) -> NDArray[np.uint32]:
        is_wanted = np.zeros(len(self.sizes), bool)
        is_wanted[self.vocabulary.spellings((name, value))] = True
        return self.users[is_wanted[self.numbers]]

    def count(self, name: str, value: str) -> int:
        """How many users have the label."""
        return sum(int(self.sizes[number]) for number in self.vocabulary.spellings((name, value)))

    def replaced(self, changes: Mapping[int, Mapping[str, str]]) -> "UserLabels":
        """With these as the whole labels of these users. A label that nobody has any more leaves no trace."""
        if not changes:
            return self
        rows = [(user, label) for user in sorted(changes) for label in changes[user].items()]
        vocabulary = self.vocabulary
        if new := dict.fromkeys(label for _, label in rows if label not in vocabulary.numbers):
            vocabulary = vocabulary.extended(new)
        users = np.array([user for user, _ in rows], np.uint32)
        numbers = np.array([vocabulary.numbers[label] for _, label in rows], np.uint32)

        old_rows = self._rows_of(np.array(list(changes), np.uint32))
        sizes = np.bincount(numbers, minlength=len(vocabulary.labels))
        sizes[: len(self.sizes)] += self.sizes - np.bincount(self.numbers[old_rows], minlength=len(self.sizes))
        kept_users, kept_numbers = self.users, self.numbers
        if old_rows:
            kept_users, kept_numbers = np.delete(kept_users, old_rows), np.delete(kept_numbers, old_rows)
        places = kept_users.searchsorted(users)
        users, numbers = np.insert(kept_users, places, users), np.insert(kept_numbers, places, numbers)
        return UserLabels(users, numbers, vocabulary, sizes)._without_unused()

    def compacted(self, is_kept: NDArray[np.uint8]) -> "UserLabels":
        """For only these users, numbered anew in the same order."""
        rows = is_kept[self.users] > 0
        indexes = (np.cumsum(is_kept, dtype=np.int64) - 1).astype(np.uint32)
        return self.from_columns(
            indexes[self.users[rows]], self.numbers[rows], self.vocabulary.labels
        )._without_unused()

    def _without_unused(self) -> "UserLabels":
        is_used = self.sizes > 0
        if is_used.all():
            return self
        numbers = (np.cumsum(is_used) - 1).astype(np.uint32)[self.numbers]
        return UserLabels(self.users, numbers, self.vocabulary.only(is_used), self.sizes[is_used])
