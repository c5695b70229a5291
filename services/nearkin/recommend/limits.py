"""What the service refuses and the library does not: work that would hold up other callers, or needs more lists."""

from nearkin import limits
from nearkin.data.dataset import Side
from nearkin.errors import InvalidInputError, SetupError
from nearkin.models.live import affordable_rows, live_lists
from nearkin.models.snapshot import Snapshot
from nearkin.query import checks, queries
from nearkin.query.plan import Plan
from nearkin.v1 import recommend_pb2 as pb

_ADVICE = "add {} to the `maintain` setting (NEARKIN_MAINTAIN) of the worker and of recommend"


def check_batch(request: pb.BatchRecommendRequest | pb.BatchPredictRequest) -> None:
    """Comes before the ids are read, since a request has room for millions."""
    if isinstance(request, pb.BatchRecommendRequest):
        checks.check_count("user_ids", len(request.user_ids), limits.USERS_PER_BATCH)


def check_size(query: queries.Query, plan: Plan, snapshot: Snapshot) -> None:
    if not isinstance(query, queries.BatchRecommend):
        return
    kind, most = ("explained ", limits.EXPLAINED_PER_BATCH) if query.explain else ("", limits.RESULTS_PER_BATCH)
    if (results := len(query.user_ids) * query.count) > most:
        raise InvalidInputError(f"a batch may ask for {most:,} {kind}results, not {results:,}")
    if plan.predicts_all_items:
        most = max(limits.PREDICTIONS_PER_BATCH // (snapshot.data.native.size(Side.item) + 1), 1)
        checks.entries("with this many items to predict for each, user_ids", query.user_ids, most)


def check_lists(plan: Plan, snapshot: Snapshot) -> None:
    for spec in set(plan.needs.lists) - snapshot.lists.keys():
        if spec.k != snapshot.settings.k:
            raise SetupError(
                f"{spec.signal} is maintained only for the k of the services' settings, {snapshot.settings.k}"
            )
        name = spec.signal
        if spec.similarity.shrinkage:
            name += f" with shrinkage {spec.similarity.shrinkage:g}"
        if spec.similarity.min_overlap > 1:
            name += f" at min_overlap {spec.similarity.min_overlap}"
        raise SetupError(f"{name} is not maintained; {_ADVICE.format(spec.setting)}")
    for spec in set(plan.needs.rows) - snapshot.lists.keys():
        # The blend's user lists end when the data outgrows their budget, which should not break their callers.
        is_of_blend = spec in live_lists(snapshot.settings, snapshot.data.is_rated)
        most = max(limits.ROWS_ON_DEMAND, affordable_rows(snapshot.data) if is_of_blend else 0)
        if plan.rows > most:
            advice = _ADVICE.format(spec.setting)
            raise SetupError(f"lists are computed on demand for at most {most:,} users a call; {advice}")
