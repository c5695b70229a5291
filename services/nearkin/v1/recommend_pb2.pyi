from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Result(_message.Message):
    __slots__ = ("id", "score", "source")
    ID_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    id: str
    score: float
    source: str
    def __init__(self, id: _Optional[str] = ..., score: _Optional[float] = ..., source: _Optional[str] = ...) -> None: ...

class RecommendRequest(_message.Message):
    __slots__ = ("user_id", "count", "method", "exclude", "after", "shrinkage", "alpha")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    SHRINKAGE_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    count: int
    method: str
    exclude: _containers.RepeatedScalarFieldContainer[str]
    after: int
    shrinkage: float
    alpha: float
    def __init__(self, user_id: _Optional[str] = ..., count: _Optional[int] = ..., method: _Optional[str] = ..., exclude: _Optional[_Iterable[str]] = ..., after: _Optional[int] = ..., shrinkage: _Optional[float] = ..., alpha: _Optional[float] = ...) -> None: ...

class RecommendResponse(_message.Message):
    __slots__ = ("results", "position", "model_version")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    position: int
    model_version: str
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., position: _Optional[int] = ..., model_version: _Optional[str] = ...) -> None: ...

class BatchRecommendRequest(_message.Message):
    __slots__ = ("user_ids", "count", "method", "exclude", "after", "shrinkage", "alpha")
    USER_IDS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    SHRINKAGE_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    user_ids: _containers.RepeatedScalarFieldContainer[str]
    count: int
    method: str
    exclude: _containers.RepeatedScalarFieldContainer[str]
    after: int
    shrinkage: float
    alpha: float
    def __init__(self, user_ids: _Optional[_Iterable[str]] = ..., count: _Optional[int] = ..., method: _Optional[str] = ..., exclude: _Optional[_Iterable[str]] = ..., after: _Optional[int] = ..., shrinkage: _Optional[float] = ..., alpha: _Optional[float] = ...) -> None: ...

class BatchRecommendResponse(_message.Message):
    __slots__ = ("answers",)
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[RecommendResponse]
    def __init__(self, answers: _Optional[_Iterable[_Union[RecommendResponse, _Mapping]]] = ...) -> None: ...

class SimilarItemsRequest(_message.Message):
    __slots__ = ("item_id", "count", "method", "exclude", "after", "shrinkage")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    SHRINKAGE_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    count: int
    method: str
    exclude: _containers.RepeatedScalarFieldContainer[str]
    after: int
    shrinkage: float
    def __init__(self, item_id: _Optional[str] = ..., count: _Optional[int] = ..., method: _Optional[str] = ..., exclude: _Optional[_Iterable[str]] = ..., after: _Optional[int] = ..., shrinkage: _Optional[float] = ...) -> None: ...

class SimilarItemsResponse(_message.Message):
    __slots__ = ("results", "position", "model_version")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    position: int
    model_version: str
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., position: _Optional[int] = ..., model_version: _Optional[str] = ...) -> None: ...

class SimilarUsersRequest(_message.Message):
    __slots__ = ("user_id", "count", "method", "exclude", "after", "shrinkage")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    SHRINKAGE_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    count: int
    method: str
    exclude: _containers.RepeatedScalarFieldContainer[str]
    after: int
    shrinkage: float
    def __init__(self, user_id: _Optional[str] = ..., count: _Optional[int] = ..., method: _Optional[str] = ..., exclude: _Optional[_Iterable[str]] = ..., after: _Optional[int] = ..., shrinkage: _Optional[float] = ...) -> None: ...

class SimilarUsersResponse(_message.Message):
    __slots__ = ("results", "position", "model_version")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    position: int
    model_version: str
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., position: _Optional[int] = ..., model_version: _Optional[str] = ...) -> None: ...

class PopularRequest(_message.Message):
    __slots__ = ("count", "exclude", "after")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    count: int
    exclude: _containers.RepeatedScalarFieldContainer[str]
    after: int
    def __init__(self, count: _Optional[int] = ..., exclude: _Optional[_Iterable[str]] = ..., after: _Optional[int] = ...) -> None: ...

class PopularResponse(_message.Message):
    __slots__ = ("results", "position", "model_version")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    position: int
    model_version: str
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., position: _Optional[int] = ..., model_version: _Optional[str] = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = ("after",)
    AFTER_FIELD_NUMBER: _ClassVar[int]
    after: int
    def __init__(self, after: _Optional[int] = ...) -> None: ...

class StatusResponse(_message.Message):
    __slots__ = ("problems", "position", "log_position", "checkpoint_position", "model_version", "users", "items", "ratings", "interactions", "lists", "instruction_set", "worker_instruction_set")
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    LOG_POSITION_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_POSITION_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    RATINGS_FIELD_NUMBER: _ClassVar[int]
    INTERACTIONS_FIELD_NUMBER: _ClassVar[int]
    LISTS_FIELD_NUMBER: _ClassVar[int]
    INSTRUCTION_SET_FIELD_NUMBER: _ClassVar[int]
    WORKER_INSTRUCTION_SET_FIELD_NUMBER: _ClassVar[int]
    problems: _containers.RepeatedScalarFieldContainer[str]
    position: int
    log_position: int
    checkpoint_position: int
    model_version: str
    users: int
    items: int
    ratings: int
    interactions: int
    lists: _containers.RepeatedCompositeFieldContainer[ListStatus]
    instruction_set: str
    worker_instruction_set: str
    def __init__(self, problems: _Optional[_Iterable[str]] = ..., position: _Optional[int] = ..., log_position: _Optional[int] = ..., checkpoint_position: _Optional[int] = ..., model_version: _Optional[str] = ..., users: _Optional[int] = ..., items: _Optional[int] = ..., ratings: _Optional[int] = ..., interactions: _Optional[int] = ..., lists: _Optional[_Iterable[_Union[ListStatus, _Mapping]]] = ..., instruction_set: _Optional[str] = ..., worker_instruction_set: _Optional[str] = ...) -> None: ...

class ListStatus(_message.Message):
    __slots__ = ("name", "position", "progress")
    NAME_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    name: str
    position: int
    progress: float
    def __init__(self, name: _Optional[str] = ..., position: _Optional[int] = ..., progress: _Optional[float] = ...) -> None: ...

class VerifyRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class VerifyResponse(_message.Message):
    __slots__ = ("name", "progress", "done", "position", "rows", "differing", "examples")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    DIFFERING_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    name: str
    progress: float
    done: bool
    position: int
    rows: int
    differing: int
    examples: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., progress: _Optional[float] = ..., done: _Optional[bool] = ..., position: _Optional[int] = ..., rows: _Optional[int] = ..., differing: _Optional[int] = ..., examples: _Optional[_Iterable[str]] = ...) -> None: ...
