"""Start Nearkin, show recommendations, stream in new ratings, and show what changed.

python examples/demo.py [FILE]
"""

import csv
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import nearkin
from nearkin.files.ratings import read_ratings

# Made-up films, by the taste that they serve.
FILMS = {
    "space": "Orbit of Ash, The Last Relay, Cold Thrust, Moons of Verity, Signal from Tethys, Dark Side Harvest, "
    "The Long Burn, Airlock Nine, A Map of Dead Stars, Return to Low Gravity, The Kuiper Line, Solar Minimum",
    "crime": "The Harbour Ledger, Two Alibis, Night Shift at Precinct Four, A Clean Getaway Car, The Forger's Niece, "
    "Unmarked Bills, Witness on Platform Six, The Quiet Fence, Chalk and Rain, Bail Denied, The Ninth Safe, Wiretaps",
    "romance": "Letters to the Lighthouse, Second-Hand Spring, The Baker Upstairs, One Umbrella, Slow Train to Porto, "
    "A Table for Later, The Wrong Bouquet, Postcards in June, Almost Neighbours, Last Dance at the Lido, Pear Season, "
    "Meet Me at the Allotment",
}


def write_sample(path: Path) -> None:
    """300 viewers, who each watch and like one kind of film more than the others."""
    chance = random.Random(1)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["user", "item", "rating"])
        for viewer in range(1, 301):
            favourite = chance.choice(list(FILMS))
            for taste, titles in FILMS.items():
                watched, ratings = (0.5, [3, 4, 4, 5, 5]) if taste == favourite else (0.06, [1, 2, 2, 3])
                seen = [title for title in titles.split(", ") if chance.random() < watched]
                writer.writerows([f"viewer-{viewer}", title, chance.choice(ratings)] for title in seen)


@contextmanager
def running(file: Path, folder: Path) -> Iterator[nearkin.Client]:
    """`nearkin up` on free ports, so that the demo never meets a system that is running already."""
    names = ["RECOMMEND_ADDRESS", "INGEST_ADDRESS", "RECOMMEND_METRICS", "INGEST_METRICS", "WORKER_METRICS"]
    with ExitStack() as sockets:
        for name in names:
            port = sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            os.environ[f"NEARKIN_{name}"] = f"127.0.0.1:{port}"
    command = [sys.executable, "-m", "nearkin", "up", file, "--data-dir", folder / "data"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as up:
        try:
            if "ready" not in up.stdout.readline():
                sys.exit(1)
            with nearkin.Client() as client:
                yield client
        finally:
            up.terminate()


def show(heading: str, answer: nearkin.Answer, before: nearkin.Answer | None = None) -> None:
    print(f"\n{heading}")
    for result in answer:
        is_new = before is not None and result.id not in [old.id for old in before]
        print(f"  {result.score:6.3f}  {result.id!r:36} {result.source}{'   <- new' if is_new else ''}")


def tour(client: nearkin.Client, file: Path) -> None:
    rows = read_ratings(file).batch
    user, top_rating = rows.user_ids[rows.users[0]], float(rows.values.max())
    own = (rows.users == rows.users[0]).nonzero()[0]
    loved = rows.item_ids[rows.items[own[rows.values[own].argmax()]]]

    for_user, like_loved = client.recommend(user, 5), client.similar_items(loved, 5)
    show(f"Recommended for {user!r}:", for_user)
    show(f"Most like their favourite, {loved!r}:", like_loved)

    premiere = "Tonight's Premiere"
    fans = sorted({rows.user_ids[at] for at in rows.users[rows.items == rows.item_ids.index(loved)]} - {user})
    kind = nearkin.Interaction if rows.kinds.all() else nearkin.Rating
    print(f"\nStreaming in: {len(fans)} others who know {loved!r} give {premiere!r} a {top_rating:g},")
    print(f"and {user!r} does the same for {for_user[0].id!r}.")
    events = [*(kind(fan, premiere, top_rating) for fan in fans), kind(user, for_user[0].id, top_rating)]
    *_, position = client.write_stream(events[at : at + 100] for at in range(0, len(events), 100))
    acknowledged = time.perf_counter()
    like_loved_now = client.similar_items(loved, 5, after=position)

    print(f"\nWhat changed, {1000 * (time.perf_counter() - acknowledged):.0f} ms after the last acknowledgement:")
    show(f"Most like {loved!r}:", like_loved_now, like_loved)
    show(f"Recommended for {user!r}:", client.recommend(user, 5, after=position), for_user)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file = Path(sys.argv[1]) if sys.argv[1:] else folder / "films.csv"
        if not sys.argv[1:]:
            write_sample(file)
        with running(file, folder) as client:
            tour(client, file)


if __name__ == "__main__":
    main()
