"""A user's stored pairs, as Python code gets them."""

from nearkin.client.writes import Event, Interaction, Rating
from nearkin.data.dates import datetime_of
from nearkin.query.frames import Frame, frame_of
from nearkin.query.results import HistoryEntry, HistoryPage

_COLUMNS = {
    "user": str,
    "item": str,
    "rating": float,
    "weight": float,
    "time": "datetime64[us, UTC]",
    "type": str,
    "order": str,
    "recommendation_id": str,
    "title": str,
}


class History(list[Event]):
    """Ratings and interactions, newest first. One from a file without times has None for its time."""

    def __init__(self, page: HistoryPage) -> None:
        self.user = page.user_id  # for a merged visitor, the account
        self.position = page.position
        self.labels = dict(sorted(page.labels.items()))
        self.titles = {entry.item_id: entry.title for entry in page.entries if entry.title}
        super().__init__(map(self._event, page.entries))

    def to_frame(self) -> Frame:
        """A row for each event, in the columns that `write` takes. A row has a rating or a weight."""
        return frame_of(map(self._row, self), _COLUMNS)

    def _row(self, event: Event) -> tuple[object, ...]:
        fields = event._asdict() | {"title": self.titles.get(str(event.item), "")}
        return tuple(fields.get(name, "" if kind is str else None) for name, kind in _COLUMNS.items())

    def _event(self, entry: HistoryEntry) -> Event:
        time = None if entry.time_micros is None else datetime_of(entry.time_micros)
        if entry.rating is not None:
            return Rating(self.user, entry.item_id, entry.rating, time)
        return Interaction(
            self.user, entry.item_id, entry.weight or 0, time, entry.type, entry.order, entry.recommendation_id
        )
