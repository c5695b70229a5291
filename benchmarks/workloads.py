"""The data that benchmarks run on: seeded, generated workloads, and public sets where they are at hand."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / "build/workloads"
REAL = Path(os.environ.get("BENCH_DATA", ROOT.parent / "shared/data"))


@dataclass(frozen=True)
class Shape:
    """User activity is log-normal, and an item's popularity falls as (rank + offset) ** -exponent."""

    users: int
    items: int
    ratings: int
    activity_sigma: float
    offset: float
    exponent: float


LARGE = Shape(138_000, 27_000, 20_000_000, 1.07, 55, 1.1)
SHOP = Shape(15_000, 30_000, 1_000_000, 1.25, 30, 0.95)
SHAPES = {
    "large": LARGE,
    "shop": SHOP,
    "sparse": Shape(500_000, 200_000, 6_000_000, 0.93, 16, 0.8),
    "visitors": Shape(2_000_000, 50_000, 7_000_000, 0.55, 30, 0.9),
    "few-visitors": Shape(200_000, 50_000, 700_000, 0.55, 30, 0.9),
    "medium": replace(LARGE, users=41_400, ratings=6_000_000),
    "small": replace(LARGE, users=13_800, ratings=2_000_000),
}


def generate(shape: Shape, seed: int = 7) -> sparse.csr_matrix:
    """Users by items, in half stars, with both sides' ids shuffled."""
    random = np.random.default_rng(seed)
    activity = random.lognormal(0, shape.activity_sigma, shape.users)
    wanted = np.clip(np.round(activity * shape.ratings / activity.sum()), 1, shape.items // 3).astype(np.int64)
    popularity = np.cumsum((np.arange(shape.items) + shape.offset) ** -shape.exponent)
    item_of_rank = random.permutation(shape.items)

    # Draw again for the draws that repeat a pair, until next to none are missing.
    pairs = np.empty(0, np.int64)
    while (missing := wanted - np.bincount(pairs // shape.items, minlength=shape.users)).sum() > shape.ratings / 1000:
        users = np.repeat(np.arange(shape.users), missing)
        items = item_of_rank[np.searchsorted(popularity, random.random(len(users)) * popularity[-1])]
        pairs = np.sort(np.concatenate([pairs, users * shape.items + items]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]

    users, items = np.divmod(pairs, shape.items)
    taste = random.normal(0, 0.45, shape.users)[users] + random.normal(0, 0.45, shape.items)[items]
    ratings = np.clip(np.round(2 * (3.5 + taste + random.normal(0, 0.8, len(pairs)))) / 2, 0.5, 5)
    return sparse.csr_matrix((ratings.astype(np.float32), (users, items)), shape=(shape.users, shape.items))


def generated(name: str) -> sparse.csr_matrix:
    path = CACHE / f"{name}.npz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        sparse.save_npz(path, generate(SHAPES[name]), compressed=False)
    return sparse.load_npz(path)


def as_csv(name: str) -> Path:
    """A generated workload in MovieLens's layout."""
    path = CACHE / f"{name}.csv"
    if not path.exists():
        table = generated(name).tocoo()
        times = np.random.default_rng(7).integers(800_000_000, 1_400_000_000, table.nnz)
        frame = pd.DataFrame({"userId": table.row, "movieId": table.col, "rating": table.data, "timestamp": times})
        frame.to_csv(path.with_suffix(".part"), index=False)
        path.with_suffix(".part").rename(path)
    return path


def as_events(name: str) -> Path:
    """A generated workload as a shop's log of a month: mostly views, with some carts and purchases."""
    path = CACHE / f"{name}-events.csv"
    if not path.exists():
        table, random = generated(name).tocoo(), np.random.default_rng(7)
        arrivals = np.sort(random.integers(1_750_000_000, 1_752_600_000, table.shape[0]))
        columns = {
            "user": table.row,
            "item": table.col,
            "type": random.choice(["view", "cart", "purchase"], table.nnz, p=[0.85, 0.1, 0.05]),
            "timestamp": arrivals[table.row] + random.integers(1800, size=table.nnz),
        }
        pd.DataFrame(columns).to_csv(path.with_suffix(".part"), index=False)
        path.with_suffix(".part").rename(path)
    return path


def shop_files() -> tuple[Path, Path]:
    """A million ratings with text ids and dates, and their catalogue."""
    ratings, catalogue = CACHE / "shop-ratings.csv", CACHE / "shop-items.csv"
    if not catalogue.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        random, table = np.random.default_rng(31), generate(SHOP, seed=31).tocoo()
        users = np.array([f"u-{number:012x}" for number in random.integers(2**48, size=SHOP.users)])
        items = np.array([f"SKU-{number:06}" for number in range(SHOP.items)])
        times = random.integers(1_600_000_000, 1_750_000_000, table.nnz).astype("datetime64[s]")
        columns = {"user": users[table.row], "item": items[table.col], "rating": table.data, "date": times}
        pd.DataFrame(columns).sort_values("date").to_csv(ratings, index=False)

        words = (20_000 ** random.random((SHOP.items, 24))).astype(int).tolist()  # by Zipf's law
        genres = ["Comedy", "Horror", *(f"Genre {number}" for number in range(28))]
        columns = {
            "item": items,
            "title": [" ".join(f"w{word}" for word in row[:4]) for row in words],
            "description": [" ".join(f"w{word}" for word in row[4:]) for row in words],
            "genres": ["|".join(random.choice(genres, 2, replace=False)) for _ in items],
            "price": random.lognormal(3, 1, SHOP.items).round(2),
        }
        pd.DataFrame(columns).to_csv(catalogue.with_suffix(".part"), index=False)
        catalogue.with_suffix(".part").rename(catalogue)
    return ratings, catalogue


def _matrix(users: pd.Series, items: pd.Series, values: pd.Series | float) -> sparse.csr_matrix:
    frame = pd.DataFrame({"user": users, "item": items, "value": values}).drop_duplicates(["user", "item"], keep="last")
    places = (pd.factorize(frame.user)[0], pd.factorize(frame.item)[0])
    return sparse.csr_matrix((frame.value.to_numpy(np.float32), places))


def _long(path: Path, separator: str = ",") -> sparse.csr_matrix:
    frame = pd.read_csv(path, sep=separator)
    frame = frame[frame.iloc[:, 2] > 0]
    return _matrix(frame.iloc[:, 0], frame.iloc[:, 1], frame.iloc[:, 2])


def _wide(path: Path) -> sparse.csr_matrix:
    return sparse.csr_matrix(pd.read_csv(path, index_col=0).fillna(0).to_numpy(np.float32))


def _baskets(path: Path, separator: str, skip: int) -> sparse.csr_matrix:
    items = pd.Series([line.split(separator)[skip:] for line in path.read_text().splitlines()]).explode()
    return _matrix(items.index.to_series(), items, 1)


def _shop(path: Path) -> sparse.csr_matrix:
    frame = pd.read_csv(path).query("Quantity > 0").dropna(subset="CustomerID")
    return _matrix(frame.CustomerID, frame.StockCode, np.log2(1 + frame.Quantity))


REAL_SETS: dict[str, Callable[[Path], sparse.csr_matrix]] = {
    "ml-latest-small": lambda folder: _long(folder / "ratings.csv"),
    "anime": lambda folder: _long(folder / "rating_first200k.csv"),
    "anime-5k-users": lambda folder: _long(folder / "anime_ratings.dat", "\t"),
    "goodbooks-sample": lambda folder: _long(folder / "ratings_random.csv"),
    "gowalla-lightgcn": lambda folder: _baskets(folder / "train.txt", " ", 1),
    "lastfm-2k": lambda folder: _long(folder / "user_artists.dat", "\t"),
    "online-retail": lambda folder: _shop(folder / "online_retail.csv.gz"),
    "netflix-tutorial": lambda folder: _wide(folder / "rating_before_scaling.csv"),
    "lastfm-germany": lambda folder: _wide(folder / "lastfm-matrix-germany.csv"),
    "groceries": lambda folder: _baskets(folder / "groceries.csv", ",", 0),
}


def real_sets() -> list[str]:
    return [name for name in REAL_SETS if (REAL / name).is_dir()]


def load(name: str) -> sparse.csr_matrix:
    """Users by items."""
    return generated(name) if name in SHAPES else REAL_SETS[name](REAL / name)
