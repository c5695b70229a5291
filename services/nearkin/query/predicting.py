"""Plans for the queries that give predicted ratings."""

from nearkin import _native
from nearkin.data.dataset import Side
from nearkin.errors import SetupError
from nearkin.models.predictors import Predictor
from nearkin.models.snapshot import Snapshot
from nearkin.query import queries
from nearkin.query.methods import PREDICTION_METHODS, make
from nearkin.query.plan import Plan, SlowPlan
from nearkin.query.results import Answer, Predictions, Result
from nearkin.query.selection import indexes_of


def plan_predict(query: queries.Predict, snapshot: Snapshot) -> Plan:
    predictor, data = _predictor(query, snapshot), snapshot.data
    data.require(Side.item, query.item_ids)

    def run() -> Answer:
        items = data.native.find(Side.item, query.item_ids)
        ratings, from_baseline = _clipped(query, snapshot, predictor).predict(query.user_id, query.session, items)
        sources = ["baseline" if each else predictor.name for each in from_baseline]
        titles = map(data.catalogue.records.title, items.tolist())
        return Answer(
            list(map(Result, query.item_ids, ratings.tolist(), sources, titles)), data.position, snapshot.version
        )

    return SlowPlan(run, predictor.needs)


def plan_batch(query: queries.BatchPredict, snapshot: Snapshot) -> Plan:
    predictor, data = _predictor(query, snapshot), snapshot.data

    def run() -> Predictions:
        users, items = indexes_of(query.user_ids, Side.user, data), indexes_of(query.item_ids, Side.item, data)
        ratings, from_baseline = _clipped(query, snapshot, predictor).predict_pairs(users, items, snapshot.threads)
        return Predictions(ratings.data, from_baseline.data, data.position, snapshot.version)

    return SlowPlan(run, predictor.needs)


def _predictor(query: queries.ScoredQuery, snapshot: Snapshot) -> Predictor:
    predictor = make(PREDICTION_METHODS, query.method or "blend", query.scoring, snapshot)
    if not snapshot.data.native.ratings:
        advice = ", only interactions; `recommend` ranks by those" if snapshot.data.native.interactions else ""
        raise SetupError(f"there are no ratings to predict from{advice}")
    return predictor


def _clipped(query: queries.ScoredQuery, snapshot: Snapshot, predictor: Predictor) -> _native.ClippedPredictor:
    key = (predictor.name, query.scoring)
    return snapshot.memos.get(key) or snapshot.remember(key, predictor.clipped(snapshot))
