"""Updates of the default item lists, on data large enough for each of their ways to compute a row."""

from random import Random

import pytest

import samples
from nearkin import Rating, Removal
from nearkin.data.dataset import Dataset, Side
from nearkin.models.lists import Lists, ListSpec, Similarity
from test_live_lists import applied, batch, best

SHAPES = {
    "all products are cached": (12_000, {"users": 3000, "items": 50}),
    "the cache evicts": (20_000, {"users": 500, "items": 300}),
    "few items meet": (4000, {"users": 2500, "items": 2500}),
}
VALUES = {
    "stars": {},
    "ties": {"values": [1]},
    "floats": {"values": [-1.3, 0, 0.1, 4.1], "interactions": 0.4},
}


def rebuilt(lists, data):
    return best(Lists.empty(lists.spec).refreshed(data, threads=1), data)


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("shape", SHAPES)
def test_updated_lists_equal_a_rebuild(instruction_set, shape, values):
    random, (count, sizes) = Random(shape + values + instruction_set), SHAPES[shape]
    data = applied(Dataset(), batch(samples.events(random, count, **sizes, **VALUES[values])))
    lists = Lists.empty(ListSpec(Side.item, Similarity("cosine"), k=4)).refreshed(data, threads=2)
    for step in range(12):
        growing = {name: size + size * step // 50 for name, size in sizes.items()}
        count = random.choice([1, 3, 20, 150])
        data = applied(data, batch(samples.events(random, count, **growing, **VALUES[values], removals=0.3)))
        lists = lists.refreshed(data, threads=2)
        if step == 7:
            lists.native.drop_cache()
        if step % 3 == 2:
            assert best(lists, data) == rebuilt(lists, data)


@pytest.mark.parametrize("values", VALUES)
def test_lists_equal_a_rebuild_under_a_stream_that_makes_the_cache_grow(values):
    random, sizes = Random(values), {"users": 300, "items": 600, **VALUES[values]}
    data = applied(Dataset(), batch(samples.events(random, 40_000, **sizes)))
    lists = Lists.empty(ListSpec(Side.item, Similarity("cosine"), k=4)).refreshed(data, threads=2)
    for _ in range(30):  # enough for it to reach its largest size
        data = applied(data, batch(samples.events(random, 250, **sizes, removals=0.2, seconds=10**6)))
        lists = lists.refreshed(data, threads=2)
    assert best(lists, data) == rebuilt(lists, data)


def test_a_wild_rating_that_comes_and_goes_leaves_no_error_in_the_cached_products():
    random = Random(2)
    data = applied(Dataset(), batch(samples.events(random, 5000, users=600, items=30, values=[0.1, 0.7])))
    lists = Lists.empty(ListSpec(Side.item, Similarity("cosine"), k=30)).refreshed(data, threads=1)
    steps = [Rating("u0", "i0", 0.3), Rating("u0", "i0", 1e9), Rating("u0", "new", 0.7), Rating("u0", "i0", 0.1)]
    for event in [*steps, Removal("u0", "new")]:
        data = applied(data, batch([event]))
        lists = lists.refreshed(data, threads=1)
        assert best(lists, data) == rebuilt(lists, data)


def test_ratings_that_fall_step_by_step_leave_no_error_in_the_cached_products():
    data = applied(Dataset(), batch(samples.events(Random(2), 5000, users=600, items=30, values=[0.1, 0.7])))
    lists = Lists.empty(ListSpec(Side.item, Similarity("cosine"), k=30)).refreshed(data, threads=1)
    for value in (0.3, 1e9, 2e7, 4e5, 8e3, 160, 3):
        data = applied(data, batch([Rating("u0", "i0", value), Rating("u0", "i1", value)]))
        lists = lists.refreshed(data, threads=1)
        assert best(lists, data) == rebuilt(lists, data)


def test_one_version_can_be_brought_up_to_two_different_data_sets():
    random = Random(3)
    data = applied(Dataset(), batch(samples.events(random, 5000, users=600, items=30)))
    lists = Lists.empty(ListSpec(Side.item, Similarity("cosine"), k=3)).refreshed(data, threads=1)
    for _ in range(2):
        later = applied(data, batch(samples.events(random, 8, users=600, items=30, seconds=10**6)))
        assert best(lists.refreshed(later, threads=1), later) == rebuilt(lists, later)
