"""The inputs that every feature is timed on: ratings and a catalogue, and generated files of all that they lack."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import nearkin
from benchmarks import workloads

SCENARIO = nearkin.Scenario("home", [nearkin.Variant("default"), nearkin.Variant("cosine", method="item-cosine")])
_TYPES = {"impression": 0.5, "view": 0.3, "cart": 0.1, "purchase": 0.1}
_DIMENSIONS = 64


class Input:
    """`ratings` has the columns user, item, rating and time. Generated files, and all output, go to `folder`."""

    def __init__(self, ratings: Path, catalogue: Path, folder: Path) -> None:
        self.ratings, self.catalogue, self.folder = ratings, catalogue, folder
        table = pd.read_csv(ratings, header=0, names=["user", "item", "rating", "time"], dtype={0: str, 1: str})
        table["time"] = pd.to_datetime(table.time, utc=True, unit="s" if table.time.dtype == np.int64 else None)
        users, items = (table[side].value_counts().index.tolist() for side in ("user", "item"))
        self.users = users[len(users) // 2 :][:1000]  # the first has the median number of ratings
        self.items = items[:100]  # the most rated first
        self.user, self.item, self.busiest_user = self.users[0], self.items[0], users[0]
        self.word = pd.read_csv(catalogue, nrows=1).title[0].split()[0]
        self.retention_days = (pd.Timestamp.now("UTC") - table.time.quantile(0.1)).days  # expires about a tenth

        random = np.random.default_rng(20)
        self.events = _typed_events(table, random)
        self.labels = pd.DataFrame({"user": users, "country": [f"c{each}" for each in random.zipf(2, len(users)) % 40]})
        self.dates = _dates(items, random)
        vectors = random.normal(size=(len(items), _DIMENSIONS)).astype(np.float32)
        self.vectors = pd.DataFrame({"id": items, "embedding": list(vectors)})
        for name in "events", "labels", "dates":
            getattr(self, name).to_csv(folder / f"{name}.csv", index=False)
        self.vectors.to_parquet(folder / "items.parquet")

    def pairs(self) -> tuple[list[str], list[str]]:
        return self.users[: len(self.items)], self.items[: len(self.users)]

    def arguments(self, template: str) -> list[str]:
        """A command's arguments. The names in braces are this input's."""
        return template.format_map(vars(self) | {"items": " ".join(self.items)}).split()


def files() -> Iterator[tuple[Path, Path]]:
    """A tiny input, a real one where the public sets are at hand, and one ten times larger."""
    books, films = workloads.ROOT / "examples/books", workloads.REAL / "ml-latest-small"
    yield books / "ratings.csv", books / "books.csv"
    if films.is_dir():
        yield films / "ratings.csv", films / "movies.csv"
    yield workloads.shop_files()


def _typed_events(ratings: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """A fifth as many as there are ratings, each from an answer of the scenario."""
    events = ratings[["user", "time"]].sample(frac=0.2, random_state=random)
    events["item"] = ratings.item.sample(len(events), random_state=random).to_numpy()
    events["event_type"] = random.choice(list(_TYPES), len(events), p=list(_TYPES.values()))
    events["order_id"] = ("order-" + events.user).where(events.event_type == "purchase")
    empty, users = nearkin.Recommender(), events.user.unique().tolist()
    empty.set_scenario(SCENARIO)
    ids = [answer.recommendation_id for answer in empty.recommend_batch(users, scenario="home")]
    events["recommendation_id"] = events.user.map(dict(zip(users, ids, strict=True)))
    return events


def _dates(items: list[str], random: np.random.Generator) -> pd.DataFrame:
    """Each item was added in the last year, and a tenth are shown only until some day of the next."""
    today, days = pd.Timestamp.now().normalize(), pd.to_timedelta(random.integers(2, 365, len(items)), "D")
    is_limited = random.random(len(items)) < 0.1
    return pd.DataFrame({"id": items, "added": today - days, "shown_until": (today + days).where(is_limited)})
