"""Changes to users' labels: their checks and their requests. `--help` imports this, so it does without NumPy."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from nearkin import limits
from nearkin.data.items import labels_of
from nearkin.data.words import label_key
from nearkin.errors import InvalidInputError, quoted
from nearkin.v1.ingest_pb2 import UpdateUsersRequest

UserLabel: TypeAlias = tuple[str, str]  # a name and a value
NO_TIME = 1  # the time of labels that come from a file: earlier than every erasure
_BYTES_PER_REQUEST = 3 * 2**20  # so that a part of an export is within what a gRPC client takes by default


def checked_labels(given: Any) -> dict[str, str]:
    """With names in lower case, and an empty value for None. Raises InvalidInputError if they may not be stored."""
    if not isinstance(given, Mapping):
        raise InvalidInputError(f'expected labels such as {{"country": "DE"}}, not {given!r:.40}')
    if len(given) > limits.LABELS_PER_USER:
        raise InvalidInputError(f"a user may have {limits.LABELS_PER_USER} labels, not {len(given):,}")
    labels: dict[str, str] = {}
    for name in given:  # the `items` of protobuf's maps is slow Python
        value = given[name]
        try:
            text = value if type(value) is str else labels_of(["" if value is None else value])[0]
            key = label_key(name)  # in lower case a name may be longer
            size = max(len(name.encode()), len(key.encode()), len(text.encode()))
            is_valid = name.strip() and size <= limits.USER_LABEL_BYTES
        except (TypeError, ValueError, AttributeError):
            is_valid = False
        if not is_valid:
            raise InvalidInputError(
                f"a label is a name and one value, each of at most {limits.USER_LABEL_BYTES} bytes of text, "
                f"not {name!r:.40}: {value!r:.40}"
            )
        if key in labels:
            raise InvalidInputError(f"the label {quoted(name)} is given twice; names are compared without case")
        labels[key] = text.strip()
    return labels


def user_requests(updates: Iterable[tuple[str, Mapping[str, str], int]]) -> Iterator[UpdateUsersRequest]:
    """Requests within the limits for each user's id, labels and time."""
    request, size = UpdateUsersRequest(), 0
    for user, labels, time in updates:
        if len(request.users) == limits.USERS_PER_WRITE or size > _BYTES_PER_REQUEST:
            yield request
            request, size = UpdateUsersRequest(), 0
        update = request.users.add(user_id=user, time_micros=time)
        entries = update.labels
        for name in labels:  # the map's own `update` is slow Python
            entries[name] = labels[name]
        size += update.ByteSize()
    if size:
        yield request
