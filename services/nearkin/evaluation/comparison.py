"""The comparison of methods, from files to an Evaluation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from nearkin.data.dataset import Role
from nearkin.data.events import Kind
from nearkin.data.items import Item
from nearkin.errors import InvalidInputError, counted
from nearkin.evaluation import external, wording
from nearkin.evaluation.design import Design
from nearkin.evaluation.holdout import Holdout, SessionHoldout
from nearkin.evaluation.methods import MethodChoice, MethodConfig
from nearkin.evaluation.pairs import Pairs, strongest_role
from nearkin.evaluation.results import Evaluation, Predicted, Ranked
from nearkin.evaluation.uncertainty import Scores
from nearkin.files.catalogue import read_items
from nearkin.files.exports.writing import Written
from nearkin.files.formats import Source
from nearkin.files.options import FileOptions
from nearkin.files.ratings import read_ratings
from nearkin.files.report import describe_types, ignored_types
from nearkin.progress import Progress, silent
from nearkin.query.queries import Scoring
from nearkin.settings import Settings

T = TypeVar("T")
Result = TypeVar("Result", Ranked, Predicted)

_SCORING = [name for name in Scoring.__struct_fields__ if name != "order"]


def evaluate(
    ratings: Source,
    items: Source | None = None,
    *,
    test: Source | None = None,
    methods: Iterable[str] | str = (),
    lists: Source | Mapping[str, Source] | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Evaluation:
    """Compare methods on ratings or interactions, with a catalogue if there is one. Each is a path or a data frame.

    `lists` are other systems' recommendations, made from what `write_training` gives for the same arguments.
    Keywords are those of a Design (`split`, `n`, `allow_seen`, ...), scoring options, file options or settings.
    """
    design, file_options, scoring, settings = _options(options, settings, has_test=test is not None)
    choice = MethodChoice.of(methods, scoring)
    if others := external.read_external(lists, file_options, progress):
        external.check_split(design)

    data, test_data, goal, catalogue, notes = _read(ratings, test, items, file_options, settings, progress)
    design, parts = _split(data, test_data, design, notes)
    notes += [f"{each.name}: {line}" for each in others for line in each.reading.warnings]

    values = data.events.values[data.events.kinds == Kind.RATING]
    has_ratings = len(values) > 0 and bool(values.min() < values.max())
    has_catalogue = any(item.title or item.texts or item.labels or item.vectors for item in catalogue)
    rankers, predictors, skipped = choice.configs(has_ratings=has_ratings, has_catalogue=has_catalogue)

    by_session = design.split == "session"

    # Each list has one entry, or one for each fold.
    counts, good_rules, ranked, predicted = [], [], [], []
    for number, (training, test_part) in enumerate(parts, 1):
        holdout = (SessionHoldout if by_session else Holdout)(training, test_part, catalogue, design, settings)
        counts.append(holdout.counts())
        good_rules.append(holdout.relevance.description)
        stage = f"fold {number} of {design.folds}, " if design.split == "k-fold" else ""
        if len(holdout.list_users):
            theirs = {each.name: each.rank(holdout, notes) for each in others}  # first, since it may be refused
            ranked.append(_scores(holdout.rank, rankers, _with_prefix(f"{stage}ranking", progress)) | theirs)
        if len(holdout.rated) and training.is_rated.any():
            predicted.append(_scores(holdout.predict, predictors, _with_prefix(f"{stage}predicting", progress)))

    mean_counts = {name: round(count) for name, count in _mean(counts).items()}
    ranking = _best_first(ranked, "ndcg", is_high_good=True)
    errors = _best_first(predicted, "rmse", is_high_good=False)
    if not (ranking or errors):
        raise InvalidInputError(f"there is nothing to score: {wording.why_no_lists(mean_counts, good_rules[0])}")
    about = {
        "data": wording.describe_data(ratings, data, catalogue),
        "types": describe_types(data.events.interactions_by_type(), settings.roles()),
        "split": f"{design.describe_split(data)} ({counted(mean_counts['test_pairs'], 'pair')}, seed {design.seed})",
        "good": wording.describe_good(good_rules, data, goal, by_session=by_session),
        "scored": wording.describe_scored(mean_counts, design, has_lists=bool(ranking), has_ratings=bool(errors)),
        "lists": "; ".join(f"{each.name}, {each.reading.sorting}" for each in others),
        "options": wording.describe_options(scoring, rankers + predictors),
    }
    about = {name: text for name, text in about.items() if text}
    notes += skipped
    lacks_predictions = has_ratings and not errors and not by_session
    notes += wording.warnings(mean_counts, ranking, good_rules[0], lacks_predictions=lacks_predictions)
    return Evaluation(ranking, errors, design.n, design.split or "test-file", mean_counts, about, notes)


def write_training(
    ratings: Source,
    path: str | PathLike[str],
    items: Source | None = None,
    *,
    test: Source | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Written:
    """Write the training part that `evaluate` has for the same arguments, as the CSV of an export."""
    design, file_options, _, settings = _options(options, settings, has_test=test is not None)
    external.check_split(design)
    for source in ratings, test, items:
        if isinstance(source, str | PathLike) and Path(source).resolve() == Path(path).resolve():
            raise InvalidInputError(f"the training part would replace {source}; give it another name")
    data, test_data, _, catalogue, notes = _read(ratings, test, items, file_options, settings, progress)
    design, parts = _split(data, test_data, design, notes)
    ((training, test_part),) = parts
    written = Holdout(training, test_part, catalogue, design, settings).write_training(path, progress)
    return replace(written, warning="; ".join(notes))


def _options(
    options: dict[str, Any], settings: Settings | None, *, has_test: bool
) -> tuple[Design, FileOptions, dict[str, Any], Settings]:
    """The keywords by what they are for. The third are the scoring options."""
    design, file_options = Design.take_from(options, has_test=has_test), FileOptions.take_from(options)
    scoring = {name: value for name in _SCORING if (value := options.pop(name, None)) not in (None, "", {})}
    if "k" in scoring:  # also a setting, for the methods that do not take it as an option
        options["k"] = scoring["k"]
    return design, file_options, scoring, Settings.of(**(settings.as_dict() if settings else {}) | options)


def _split(
    data: Pairs, test_data: Pairs | None, design: Design, notes: list[str]
) -> tuple[Design, Iterable[tuple[Pairs, Pairs]]]:
    """The design with its split chosen, and each training part with its test part."""
    if test_data is None:
        design = design.for_data(data)
        return design, design.parts(data)
    is_leak = data.events_since(test_data)
    if is_leak.any():
        notes.append(wording.describe_leak(int(is_leak.sum())))
    return design, [(data.with_events(~is_leak), test_data)]


def _read(
    ratings: Source,
    test: Source | None,
    items: Source | None,
    file_options: FileOptions,
    settings: Settings,
    progress: Progress,
) -> tuple[Pairs, Pairs | None, Role, list[Item], list[str]]:
    """The data, the test file's data, the role that lists aim at, the catalogue and the readers' warnings."""
    batches, warnings = [], []
    for source in [ratings] if test is None else [ratings, test]:
        reading = read_ratings(source, file_options, settings.declared_scale(), progress)
        batches.append(reading.batch)
        lines = reading.warnings + ignored_types(reading.batch.interactions_by_type(), settings.roles())
        warnings += [f"{wording.source_name(source)}: {line}" for line in lines]
    if (goal := strongest_role(batches[0], settings.roles())) is None:
        raise InvalidInputError(
            "; ".join(["there is nothing to score: no event is a goal, an intent or a view", *warnings])
        )
    catalogue: list[Item] = []
    if items is not None:
        item_reading = read_items(items, file_options, progress)
        catalogue = item_reading.items
        warnings += [f"{wording.source_name(items)}: {line}" for line in item_reading.warnings]

    # Users and items are numbered in order of id, so the order of a file's rows does not change a split.
    user_ids = sorted({name for batch in batches for name in batch.user_ids})
    item_ids = sorted({name for batch in batches for name in batch.item_ids} | {str(item.id) for item in catalogue})
    progress("splitting", 0)
    pairs = [Pairs.of(batch, user_ids, item_ids, settings.roles(), goal) for batch in batches]
    return pairs[0], None if test is None else pairs[1], goal, catalogue, warnings


def _scores(
    score: Callable[[MethodConfig, Progress], T], methods: Sequence[MethodConfig], progress: Progress
) -> dict[str, T]:
    scores = {}
    for method in methods:
        progress(method.label, 0)
        scores[method.label] = score(method, _with_prefix(f"{method.label},", progress))
    return scores


def _best_first(
    folds: Sequence[Mapping[str, tuple[Result, Scores]]], metric: str, *, is_high_good: bool
) -> dict[str, Result]:
    """Each method's means over the folds, with their intervals and its difference from the best."""
    means = _mean([{label: result for label, (result, _) in fold.items()} for fold in folds])
    labels = sorted(means, key=lambda label: getattr(means[label], metric), reverse=is_high_good)
    scores = {label: Scores.of_folds([fold[label][1] for fold in folds]) for label in labels}
    results = {}
    for label in labels:
        best = labels[0]
        difference = None if label == best else scores[label].difference(metric, best, scores[best])
        results[label] = replace(means[label], intervals=scores[label].intervals(), difference=difference)
    return results


def _with_prefix(prefix: str, progress: Progress) -> Progress:
    return lambda stage, share: progress(f"{prefix} {stage.lower()}", share)


def _mean(folds: Sequence[Any]) -> Any:
    """The mean of numbers. For mappings or dataclasses, that of each field."""
    first = folds[0] if folds else {}
    if first is None:
        return None
    if isinstance(first, float | int):
        return fmean(folds)
    if isinstance(first, Mapping):
        return {key: _mean([fold[key] for fold in folds]) for key in first}
    return type(first)(**_mean([vars(fold) for fold in folds]))
