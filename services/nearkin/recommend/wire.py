"""Results as serialised responses. Answers are written natively: building their messages costs as much as ranking."""

from typing import Any

from nearkin import _native, limits
from nearkin.errors import InvalidInputError
from nearkin.query import queries
from nearkin.query.results import Answer, Predictions, Preview
from nearkin.runtime.messages import response_of
from nearkin.v1.recommend_pb2 import BatchPredictResponse, PreviewScenarioResponse


def serialised(query: queries.Query, result: Any) -> bytes:
    if isinstance(result, Answer):
        return _serialised([result], is_batch=False)
    if isinstance(query, queries.BatchRecommend):
        return _serialised(result, is_batch=True)
    if isinstance(result, Preview):
        answers = _serialised(list(result.values()), is_batch=True)
        return answers + PreviewScenarioResponse(variant=result.variant).SerializeToString()
    if isinstance(result, Predictions):
        rest = BatchPredictResponse(position=result.position, model_version=result.model_version)
        ratings = _packed(BatchPredictResponse.RATINGS_FIELD_NUMBER, result.ratings)
        from_baseline = _packed(BatchPredictResponse.FROM_BASELINE_FIELD_NUMBER, result.from_baseline)
        return b"".join([*ratings, *from_baseline, rest.SerializeToString()])
    return response_of(query, result).SerializeToString()


def _packed(field: int, column: Any) -> tuple[bytes, memoryview]:
    """A repeated double or bool has the same bytes in a message as in memory."""
    return _native.field_header(field, column.nbytes), column


def _serialised(answers: list[Answer], *, is_batch: bool) -> bytes:
    """Long titles and entries can make a response huge with few results, so each result's first KiB is not counted."""
    parts, room = [], limits.ANSWER_BYTES
    for answer in answers:
        room += 1024 * len(answer.results)
        fields = answer.results, answer.records, answer.position, answer.model_version, answer.next_page_token
        part = _native.serialise_answer(*fields, answer.recommendation_id, is_batch, room)
        if part is None:
            raise InvalidInputError(
                f"the answer would be larger than {limits.ANSWER_BYTES >> 20} MiB; "
                "ask for fewer results, or without items"
            )
        room -= len(part)
        parts.append(part)
    return b"".join(parts)
