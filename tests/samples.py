"""Seeded events for tests."""

from datetime import UTC, datetime, timedelta

from nearkin import Interaction, Rating, Removal

START = datetime(2024, 1, 1, tzinfo=UTC)
STARS = [0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5]


def events(random, count, users=40, items=60, values=STARS, interactions=0.0, removals=0.0, seconds=1000):
    """Events with long-tailed popularity, at times that often collide."""
    made = []
    for _ in range(count):
        user, item = f"u{int(users * random.random() ** 1.5)}", f"i{int(items * random.random() ** 2)}"
        time, draw = START + timedelta(seconds=random.randrange(seconds)), random.random()
        if draw < removals:
            made.append(Removal(user, item, random.choice(["rating", "interaction", "both"]), time))
        elif draw < removals + interactions:
            made.append(Interaction(user, item, random.choice([0, 1, 1, 1, 3, 250]), time))
        else:
            made.append(Rating(user, item, random.choice(values), time))
    return made


def write_csv(path, ratings):
    lines = [f"{user},{item},{rating},{time.timestamp():.0f}\n" for user, item, rating, time in ratings]
    path.write_text("user,item,rating,timestamp\n" + "".join(lines))
    return path
