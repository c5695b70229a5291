from nearkin.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Scenario(_message.Message):
    __slots__ = ("name", "variants", "description", "replaces")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VARIANTS_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    REPLACES_FIELD_NUMBER: _ClassVar[int]
    name: str
    variants: _containers.RepeatedCompositeFieldContainer[Variant]
    description: str
    replaces: str
    def __init__(self, name: _Optional[str] = ..., variants: _Optional[_Iterable[_Union[Variant, _Mapping]]] = ..., description: _Optional[str] = ..., replaces: _Optional[str] = ...) -> None: ...

class Variant(_message.Message):
    __slots__ = ("name", "share", "method", "exclude", "scoring", "selection")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    SCORING_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    name: str
    share: float
    method: str
    exclude: _containers.RepeatedScalarFieldContainer[str]
    scoring: _options_pb2.Scoring
    selection: _options_pb2.Selection
    def __init__(self, name: _Optional[str] = ..., share: _Optional[float] = ..., method: _Optional[str] = ..., exclude: _Optional[_Iterable[str]] = ..., scoring: _Optional[_Union[_options_pb2.Scoring, _Mapping]] = ..., selection: _Optional[_Union[_options_pb2.Selection, _Mapping]] = ...) -> None: ...

class SetScenarioRequest(_message.Message):
    __slots__ = ("scenario",)
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    scenario: Scenario
    def __init__(self, scenario: _Optional[_Union[Scenario, _Mapping]] = ...) -> None: ...

class SetScenarioResponse(_message.Message):
    __slots__ = ("position",)
    POSITION_FIELD_NUMBER: _ClassVar[int]
    position: int
    def __init__(self, position: _Optional[int] = ...) -> None: ...

class DeleteScenarioRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteScenarioResponse(_message.Message):
    __slots__ = ("position",)
    POSITION_FIELD_NUMBER: _ClassVar[int]
    position: int
    def __init__(self, position: _Optional[int] = ...) -> None: ...

class ListScenariosRequest(_message.Message):
    __slots__ = ("after",)
    AFTER_FIELD_NUMBER: _ClassVar[int]
    after: int
    def __init__(self, after: _Optional[int] = ...) -> None: ...

class ListScenariosResponse(_message.Message):
    __slots__ = ("scenarios", "position")
    SCENARIOS_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    scenarios: _containers.RepeatedCompositeFieldContainer[Scenario]
    position: int
    def __init__(self, scenarios: _Optional[_Iterable[_Union[Scenario, _Mapping]]] = ..., position: _Optional[int] = ...) -> None: ...

class ScenarioResultsRequest(_message.Message):
    __slots__ = ("scenario", "days", "after")
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    scenario: str
    days: int
    after: int
    def __init__(self, scenario: _Optional[str] = ..., days: _Optional[int] = ..., after: _Optional[int] = ...) -> None: ...

class ScenarioResultsResponse(_message.Message):
    __slots__ = ("variants", "comparisons", "verdicts", "notes", "other_events", "position")
    VARIANTS_FIELD_NUMBER: _ClassVar[int]
    COMPARISONS_FIELD_NUMBER: _ClassVar[int]
    VERDICTS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    OTHER_EVENTS_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    variants: _containers.RepeatedCompositeFieldContainer[VariantResults]
    comparisons: _containers.RepeatedCompositeFieldContainer[Comparison]
    verdicts: _containers.RepeatedScalarFieldContainer[str]
    notes: _containers.RepeatedScalarFieldContainer[str]
    other_events: int
    position: int
    def __init__(self, variants: _Optional[_Iterable[_Union[VariantResults, _Mapping]]] = ..., comparisons: _Optional[_Iterable[_Union[Comparison, _Mapping]]] = ..., verdicts: _Optional[_Iterable[str]] = ..., notes: _Optional[_Iterable[str]] = ..., other_events: _Optional[int] = ..., position: _Optional[int] = ...) -> None: ...

class VariantResults(_message.Message):
    __slots__ = ("name", "share", "total", "days")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    name: str
    share: float
    total: Outcomes
    days: _containers.RepeatedCompositeFieldContainer[Outcomes]
    def __init__(self, name: _Optional[str] = ..., share: _Optional[float] = ..., total: _Optional[_Union[Outcomes, _Mapping]] = ..., days: _Optional[_Iterable[_Union[Outcomes, _Mapping]]] = ...) -> None: ...

class Outcomes(_message.Message):
    __slots__ = ("day", "users", "impressions", "clicks", "purchases", "buyers", "click_rate", "conversion")
    DAY_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    IMPRESSIONS_FIELD_NUMBER: _ClassVar[int]
    CLICKS_FIELD_NUMBER: _ClassVar[int]
    PURCHASES_FIELD_NUMBER: _ClassVar[int]
    BUYERS_FIELD_NUMBER: _ClassVar[int]
    CLICK_RATE_FIELD_NUMBER: _ClassVar[int]
    CONVERSION_FIELD_NUMBER: _ClassVar[int]
    day: str
    users: int
    impressions: int
    clicks: int
    purchases: int
    buyers: int
    click_rate: Estimate
    conversion: Estimate
    def __init__(self, day: _Optional[str] = ..., users: _Optional[int] = ..., impressions: _Optional[int] = ..., clicks: _Optional[int] = ..., purchases: _Optional[int] = ..., buyers: _Optional[int] = ..., click_rate: _Optional[_Union[Estimate, _Mapping]] = ..., conversion: _Optional[_Union[Estimate, _Mapping]] = ...) -> None: ...

class Estimate(_message.Message):
    __slots__ = ("value", "low", "high")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    value: float
    low: float
    high: float
    def __init__(self, value: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ("metric", "variant", "baseline", "difference", "is_beyond_chance")
    METRIC_FIELD_NUMBER: _ClassVar[int]
    VARIANT_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    IS_BEYOND_CHANCE_FIELD_NUMBER: _ClassVar[int]
    metric: str
    variant: str
    baseline: str
    difference: Estimate
    is_beyond_chance: bool
    def __init__(self, metric: _Optional[str] = ..., variant: _Optional[str] = ..., baseline: _Optional[str] = ..., difference: _Optional[_Union[Estimate, _Mapping]] = ..., is_beyond_chance: _Optional[bool] = ...) -> None: ...

class EventCountsRequest(_message.Message):
    __slots__ = ("days", "after")
    DAYS_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    days: int
    after: int
    def __init__(self, days: _Optional[int] = ..., after: _Optional[int] = ...) -> None: ...

class EventCountsResponse(_message.Message):
    __slots__ = ("days", "types", "position")
    DAYS_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    days: _containers.RepeatedScalarFieldContainer[str]
    types: _containers.RepeatedCompositeFieldContainer[TypeCounts]
    position: int
    def __init__(self, days: _Optional[_Iterable[str]] = ..., types: _Optional[_Iterable[_Union[TypeCounts, _Mapping]]] = ..., position: _Optional[int] = ...) -> None: ...

class TypeCounts(_message.Message):
    __slots__ = ("name", "role", "counts", "total", "without_time")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_TIME_FIELD_NUMBER: _ClassVar[int]
    name: str
    role: str
    counts: _containers.RepeatedScalarFieldContainer[int]
    total: int
    without_time: int
    def __init__(self, name: _Optional[str] = ..., role: _Optional[str] = ..., counts: _Optional[_Iterable[int]] = ..., total: _Optional[int] = ..., without_time: _Optional[int] = ...) -> None: ...
