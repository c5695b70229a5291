"""`nearkin.neighbours`, on every instruction set, against the formulas."""

import math

import numpy as np
import pytest
from scipy import sparse

import nearkin
import reference
from nearkin import cpu
from nearkin.errors import InvalidInputError

_ = np.nan
TEXTBOOK = np.array([[5, _, 3, 2, 1, 4, 3], [_, 4, _, 5, _, 2, 5], [3, 1, _, 4, 5, _, 3], [4, 2, 3, 5, _, _, _]])
PAIRS = [(0, 1), (0, 2), (3, 0), (3, 1), (3, 2)]


def compressed(values):
    rows, columns = np.nonzero(~np.isnan(values))
    return sparse.csr_array((values[rows, columns], (rows, columns)), shape=values.shape)


def found(values, *arguments, **options):
    return nearkin.neighbours(compressed(np.asarray(values, float)), *arguments, **options).toarray()


def on_every_instruction_set(matrix, k, measure, **options):
    """Each with another number of threads. The fastest comes last, and so stays in use."""
    results = []
    for threads, name in enumerate(reversed(cpu.instruction_sets()), 1):
        cpu.use_instruction_set(name)
        results.append(nearkin.neighbours(matrix, k, measure, threads, **options))
    return results


@pytest.mark.parametrize(
    ("measure", "expected"),
    [("cosine", [0.4930, 0.5971, 0.6634, 0.5367, 0.5973]), ("euclidean", [0.1082, 0.1239, 0.1365, 0.1161, 0.1285])],
)
def test_measures_give_the_textbook_values(instruction_set, measure, expected):
    similarities = found(TEXTBOOK, measure=measure)
    assert [similarities[pair] for pair in PAIRS] == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("centred-cosine", [-0.3873, -0.5117, -0.0707, 0.2739, 0.6633]),
        ("pearson", [-0.8660, -0.8040, -0.1348, 0.7071, 0.8593]),
    ],
)
def test_centred_measures_give_the_textbook_values(instruction_set, measure, expected):
    def signed(pair):
        # Only positive similarities are listed. Negating one user's ratings shows the negative ones.
        mirrored = TEXTBOOK.copy()
        mirrored[pair[0]] *= -1
        return found(TEXTBOOK, measure=measure)[pair] - found(mirrored, measure=measure)[pair]

    assert [signed(pair) for pair in PAIRS] == pytest.approx(expected, abs=5e-5)


VALUES = {
    "ones": lambda random, size: np.ones(size),
    "half stars": lambda random, size: random.integers(1, 11, size) / 2,
    "from zero": lambda random, size: random.integers(0, 4, size),
    "signed": lambda random, size: random.integers(-10, 11, size),
    "up to 62": lambda random, size: random.integers(50, 63, size),
    "play counts": lambda random, size: np.ceil(random.lognormal(4, 2, size)),
    "any floats": lambda random, size: random.normal(1, 2, size).astype(np.float32).astype(float),
}
# Rows, columns and the density of the heaviest row. Between them they reach both kernels, and both in one search.
SHAPES = {"dense": (150, 1500, 30), "long tail": (700, 900, 0.9), "sparse": (1000, 1500, 0.02)}


@pytest.mark.parametrize("measure", reference.MEASURES)
@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_kernel_agrees_with_numpy(shape, values, measure):
    random, (rows, columns, density) = np.random.default_rng(1), SHAPES[shape]
    chance = density * random.permutation((1 + np.arange(rows) / 40) ** -2.0)[:, None] + 0.002
    matrix = np.where(random.random((rows, columns)) < chance, VALUES[values](random, (rows, columns)), np.nan)
    plain, shared, given = reference.MEASURES[measure](matrix), reference.overlaps(matrix), compressed(matrix)
    for options in ({}, {"shrinkage": 7.5, "min_overlap": 2}):
        results = on_every_instruction_set(given, 10, measure, **options)
        expected = plain * reference.discounts(shared, **options)
        reference.assert_best(results[0].toarray(), expected, 10)
        for result in results[1:]:
            if (result != results[0]).nnz:  # a last bit may differ
                reference.assert_best(result.toarray(), expected, 10)


@pytest.mark.parametrize("options", [{"shrinkage": 2}, {"min_overlap": 3}, {"min_overlap": 5}])
@pytest.mark.parametrize("measure", reference.MEASURES)
def test_shrinkage_and_overlap_each_work_alone(measure, options):
    expected = reference.similarities(TEXTBOOK, measure, **options)
    reference.assert_best(found(TEXTBOOK, measure=measure, **options), expected, 3)


@pytest.mark.parametrize("measure", reference.MEASURES)
def test_instruction_sets_and_threads_do_not_change_a_bit(measure):
    random = np.random.default_rng(2)
    chance = random.random((900, 1)) ** 3
    matrix = np.where(random.random((900, 300)) < chance, random.integers(1, 6, (900, 300)), np.nan)
    first, *others = on_every_instruction_set(compressed(matrix), 20, measure)
    assert first.nnz
    assert not any((first != other).nnz for other in others)


@pytest.mark.parametrize("largest", [0.5, 5, 400, 4000])
@pytest.mark.parametrize("columns", [12, 20_000])
def test_integer_sums_find_the_same_neighbours_as_floats(instruction_set, columns, largest):
    """Halves are summed as rounded integers. Dividing by a power of two leaves no halves, and changes no cosine."""
    random, rows = np.random.default_rng(4), np.arange(3000).repeat(3)
    values = random.integers(-1, 2 * largest + 1, len(rows)) / 2
    places = (columns * random.random(len(rows)) ** 4).astype(int)
    matrix = sparse.csr_array((values, (rows, places)), shape=(3000, columns))
    similarities = nearkin.neighbours(matrix, 40)
    assert similarities.nnz > 20_000
    assert (similarities != nearkin.neighbours(matrix / 2**14, 40)).nnz == 0


@pytest.mark.parametrize("measure", reference.MEASURES)
def test_light_rows_that_meet_many_others_are_offered_to_both_lists(measure):
    """With a small k, a few heavy rows go through a panel, and each pair of the others is scattered once."""
    random = np.random.default_rng(5)
    chance = random.permutation(np.where(np.arange(1000) < 64, 0.9, 0.006))[:, None]
    matrix = np.where(random.random((1000, 3000)) < chance, random.lognormal(0, 1, (1000, 3000)), np.nan)
    matrix = matrix.astype(np.float32).astype(float)
    expected = reference.similarities(matrix, measure)
    for result in on_every_instruction_set(compressed(matrix), 1, measure):
        reference.assert_best(result.toarray(), expected, 1)


@pytest.mark.parametrize("values", ["half stars", "any floats"])
def test_empty_columns_change_nothing_in_a_panel_that_outgrows_the_cache(instruction_set, values):
    random = np.random.default_rng(6)
    chance = random.random((200, 1)) ** 4
    narrow = compressed(np.where(random.random((200, 900)) < chance, VALUES[values](random, (200, 900)), np.nan))
    wide = sparse.csr_array((narrow.data, 50 * narrow.indices, narrow.indptr), shape=(200, 45_000))
    assert (nearkin.neighbours(wide, 10) != nearkin.neighbours(narrow, 10)).nnz == 0


@pytest.mark.parametrize("columns", [3, 400])
def test_of_equal_similarities_the_lower_row_wins(instruction_set, columns):
    similarities = found(np.ones((500, columns)), 4)
    assert np.flatnonzero(similarities[499]).tolist() == [0, 1, 2, 3]
    assert np.flatnonzero(similarities[1]).tolist() == [0, 2, 3, 4]


@pytest.mark.parametrize("measure", ["cosine", "euclidean"])
def test_long_sums_keep_their_precision(instruction_set, measure):
    assert found(np.full((3, 200_000), 4.1), measure=measure)[0, 1] == 1


@pytest.mark.parametrize("measure", reference.MEASURES)
@pytest.mark.parametrize("size", [1e-3, 1, 1e6])
def test_equal_rows_score_exactly_one(instruction_set, measure, size):
    rows = np.random.default_rng(3).lognormal(0, 2, (100, 300)) * size
    assert (found(np.vstack([rows, rows]), 1, measure).diagonal(100) == 1).all()


def test_euclidean_tells_large_rows_that_are_close_from_equal_ones():
    assert found([[1e6, 2e6], [1e6, 2e6 + 1]], measure="euclidean")[0, 1] == 0.5


def test_a_euclidean_neighbour_shares_a_column_if_only_by_a_rating_of_zero(instruction_set):
    assert found([[0, _, 3], [0, _, _], [_, 1, _]], measure="euclidean").tolist() == [
        [0, 0.25, 0],
        [0.25, 0, 0],
        [0] * 3,
    ]


@pytest.mark.parametrize("measure", ["centred-cosine", "pearson"])
def test_ratings_that_do_not_vary_do_not_correlate(instruction_set, measure):
    constant = [[4.1, 4.1, 4.1], [4.1, 4.1, 4.1], [1, 2, 4]]
    at_the_mean = [[4.0, 4.1, 4.2, _, _], [_, 4.1, _, 4.0, 4.2]]
    assert not found(constant, measure=measure).any()
    assert not found(at_the_mean, measure=measure).any()


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (1, 3), (4, 4)])
def test_a_matrix_without_pairs_has_no_neighbours(shape):
    result = nearkin.neighbours(sparse.eye_array(*shape, format="csr") if all(shape) else sparse.csr_array(shape))
    assert (result.shape, result.nnz) == ((shape[0], shape[0]), 0)


def _repeated_and_unsorted(matrix):
    order = np.concatenate(
        [np.arange(a, b)[::-1].repeat(2) for a, b in zip(matrix.indptr, matrix.indptr[1:], strict=False)]
    )
    return sparse.csr_array((matrix.data[order] / 2, matrix.indices[order], 2 * matrix.indptr), shape=matrix.shape)


@pytest.mark.parametrize(
    "form",
    [
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        sparse.csr_array.toarray,
        lambda matrix: matrix.astype(np.int8),
        lambda matrix: matrix.astype(np.float32),
        lambda matrix: sparse.csr_array((matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32))),
        _repeated_and_unsorted,
    ],
)
def test_every_form_of_a_matrix_gives_the_same_result(form):
    result = nearkin.neighbours(form(compressed(TEXTBOOK)), k=10**9, measure="pearson")
    result.check_format(full_check=True)
    assert np.array_equal(result.toarray(), found(TEXTBOOK, measure="pearson"))


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        ([[1, np.nan]], {}, "row 0 has a value that is not a finite"),
        ([[1, 1], [1e30, 1]], {}, "row 1 has a norm outside"),
        ([[1j]], {}, "real values"),
        ([[1]], {"k": 0}, "k must be at least 1"),
        ([[1]], {"threads": 0}, "threads must be"),
        (
            [[1]],
            {"measure": "jaccard"},
            "unknown measure 'jaccard'; there are cosine, centred-cosine, pearson, euclidean",
        ),
        ([[1]], {"shrinkage": np.nan}, "shrinkage must be from 0"),
        ([[1]], {"min_overlap": 0}, "min_overlap must be a whole number from 1"),
        ([[1]], {"min_overlap": 1.5}, "min_overlap must be a whole number from 1"),
        (sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 2)), {}, "index outside its shape"),
    ],
)
def test_bad_input_is_named(matrix, options, message):
    with pytest.raises(InvalidInputError, match=message):
        nearkin.neighbours(matrix, **options)


def test_item_cosine_on_german_listeners(real_data):
    header, *lines = (real_data / "lastfm-germany/lastfm-matrix-germany.csv").read_text().splitlines()
    artists = [name.strip('"') for name in header.split(",")[1:]]
    similarities = nearkin.neighbours(np.loadtxt(lines, delimiter=",")[:, 1:].T, k=2).toarray()

    def neighbours(artist):
        return {artists[at]: round(float(s), 4) for at, s in enumerate(similarities[artists.index(artist)]) if s}

    assert neighbours("abba") == {"madonna": 0.2385, "robbie williams": 0.2027}
    assert neighbours("ac/dc") == {"red hot chili peppers": 0.2790, "metallica": 0.2668}


def test_euclidean_neighbours_of_cocktail_drinkers(real_data):
    ratings = np.genfromtxt(real_data / "cocktails/cocktail_ratings.csv", delimiter=",", skip_header=1)[:, 1:]
    expected = [[1 / (1 + math.dist(one, other)) for other in ratings] for one in ratings]
    similarities = nearkin.neighbours(ratings, k=3, measure="euclidean")
    assert similarities.nnz == 30
    reference.assert_best(similarities.toarray(), np.array(expected), 3)


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("memberships", "files", "cores"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "max 100000\n"}, None),
        ("0::/a.slice/b:c\n", {"a.slice/b:c/cpu.max": "300000 100000\n", "other/cpu.max": "1000 100000\n"}, 3),
        ("0::/a/b/c\n", {"a/cpu.max": "200000 100000\n", "a/b/cpu.max": "800000 100000\n"}, 2),
        ("4:cpu,cpuacct:/docker/only-on-the-host\n0::/\n", version_1("cpu", 300000), 3),
        ("5:cpuset:/b\n4:cpu:/a\n", version_1("cpu", -1) | version_1("cpu/a", 400000) | version_1("cpu/b", 1000), 4),
        ("0::/\n", {}, None),
    ],
)
def test_threads_follow_the_smallest_quota_of_the_cgroup_and_those_above_it(tmp_path, memberships, files, cores):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu.quota(tmp_path, memberships) == cores
