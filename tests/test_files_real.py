"""The reader on public data sets, against their published counts."""

from pathlib import Path

import pytest

from nearkin.errors import InvalidInputError
from nearkin.files.options import FileOptions
from nearkin.files.ratings import read_ratings
from nearkin.model.events import Kind

DATA = Path(__file__).parents[2] / "shared/data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not in ../shared/data")


@pytest.mark.parametrize(
    ("name", "missing", "counts"),
    [
        ("ml-latest-small/ratings.csv", None, (100_836, 0, 610, 9_724)),
        ("anime/rating_first200k.csv", "-1", (159_960, 40_040, 2_012, 5_981)),
        ("anime-5k-users/anime_ratings.dat", None, (419_943, 0, 4_714, 7_157)),
        ("goodbooks-sample/ratings_random.csv", None, (298_176, 0, 2_672, 9_990)),
        ("lastfm-2k/user_artists.dat", None, (0, 92_834, 1_892, 17_632)),
    ],
)
def test_ratings_interactions_users_and_items_are_all_read(name, missing, counts):
    batch = read_ratings(DATA / name, FileOptions(missing=missing)).batch
    kinds = [(batch.kinds == kind).sum() for kind in (Kind.RATING, Kind.INTERACTION)]
    assert (*kinds, len(batch.user_ids), len(batch.item_ids)) == counts


def test_a_shop_export_loses_only_its_anonymous_lines_and_returns():
    reading = read_ratings(DATA / "online-retail/online_retail.csv.gz")
    assert len(reading.batch) == 541_909 - 135_080 - 8_905
    assert reading.warnings[0].startswith("skipped 135,080 rows with no user")
    assert reading.warnings[1].startswith("skipped 8,905 rows with a negative quantity")
    assert str(reading.batch.times.max().astype("datetime64[us]")).startswith("2011-12-09")


def test_watched_but_not_rated_is_not_taken_for_a_rating():
    with pytest.raises(InvalidInputError, match="1 to 10; give --missing=-1"):
        read_ratings(DATA / "anime/rating_first200k.csv")


@pytest.mark.parametrize(
    "name",
    [
        "anime/anime.csv",
        "anime-5k-users/anime_info.dat",
        "books-gr16/Books.json",
        "books-gr16/User-Book.json",
        "cocktails/cocktail_ratings.csv",
        "goodbooks-sample/books.csv",
        "gowalla-lightgcn/test.txt",
        "gowalla-lightgcn/train.txt",
        "groceries/groceries.csv",
        "lastfm-2k/artists.dat",
        "lastfm-germany/lastfm-matrix-germany.csv",
        "ml-latest-small/movies.csv",
        "netflix-tutorial/rating_before_scaling.csv",
        "netflix-tutorial/unscaled_title_data.csv",
    ],
)
def test_what_is_no_long_table_is_refused(name):
    with pytest.raises(InvalidInputError, match="only delimited text with one rating or interaction a row is read"):
        read_ratings(DATA / name)
