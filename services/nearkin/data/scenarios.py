"""Scenarios as the data set holds them. nearkin.scenarios checks their options and answers their queries."""

import math
import re
from collections.abc import Iterable, Mapping, MutableSequence
from copy import deepcopy
from dataclasses import dataclass, field
from hashlib import blake2b, sha256
from typing import Any, TypeAlias, TypeVar

from google.protobuf.message import Message

from nearkin import limits
from nearkin.errors import InvalidInputError, NotFoundError, quoted
from nearkin.locks import cached_property
from nearkin.v1 import scenarios_pb2 as pb

T = TypeVar("T")

_NAME = re.compile(rf"[A-Za-z0-9_-]{{1,{limits.SCENARIO_NAME_BYTES}}}")
_MOST_SHARE = 1e9


@dataclass(frozen=True)
class StoredScenario:
    message: pb.Scenario  # never changed
    memos: dict[str, Any] = field(default_factory=dict, compare=False)  # what queries have prepared, by variant

    @cached_property
    def name(self) -> str:
        return self.message.name

    @cached_property
    def shares(self) -> dict[str, float]:
        """The part of all users that each variant gets, in the scenario's order."""
        total = math.fsum(variant.share for variant in self.message.variants)
        return {variant.name: variant.share / total for variant in self.message.variants}

    @cached_property
    def revision(self) -> str:
        """Changes with anything that changes a user's answers. As a digest, it survives retries and restores."""
        digest = blake2b(digest_size=4)
        for variant in sorted(self.message.variants, key=lambda variant: variant.name):
            if variant.share:
                normalised = pb.Variant()
                normalised.CopyFrom(variant)
                normalised.share = round(self.shares[variant.name], 9)
                _sort_texts(normalised)
                digest.update(normalised.SerializeToString(deterministic=True))
        return digest.hexdigest()


def _sort_texts(message: Any) -> None:
    """The order of ids and labels changes no answer, and that of a Python set differs between runs."""
    for descriptor, value in message.ListFields():
        if isinstance(value, Message):
            _sort_texts(value)
        elif isinstance(value, MutableSequence) and descriptor.message_type:
            for each in value:
                _sort_texts(each)
        elif isinstance(value, MutableSequence):
            value[:] = sorted(value)


Scenarios: TypeAlias = Mapping[str, StoredScenario]


def with_scenarios(scenarios: Scenarios, messages: Iterable[pb.Scenario]) -> Scenarios:
    """Raises ValueError if one is malformed."""
    changed = dict(scenarios)
    for message in messages:
        check_scenario(message)
        stored = changed.get(message.name)
        if not message.HasField("replaces") or message.replaces == digest_of(stored.message if stored else None):
            kept = deepcopy(message)
            kept.ClearField("replaces")
            changed[message.name] = StoredScenario(kept)
    return dict(sorted(changed.items()))


def digest_of(scenario: pb.Scenario | None) -> str:
    """What an edit of it gives as `replaces`."""
    return sha256(scenario.SerializeToString(deterministic=True)).hexdigest() if scenario else ""


def without_scenario(scenarios: Scenarios, name: str) -> Scenarios:
    return {other: scenario for other, scenario in scenarios.items() if other != name}


def find_scenario(scenarios: Mapping[str, T], name: str) -> T:
    if name not in scenarios:
        known = ", ".join(list(scenarios)[:20]) + ", ..." * (len(scenarios) > 20)
        advice = f"there are {known}" if known else "`nearkin set-scenario` stores one"
        raise NotFoundError(f"there is no scenario {quoted(name)}; {advice}")
    return scenarios[name]


def checked_name(what: str, name: Any) -> str:
    """Names are part of recommendation ids, URLs and the labels of metrics, so they are plain."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidInputError(
            f"{what} must be 1 to {limits.SCENARIO_NAME_BYTES} ASCII letters, digits, - or _, not {name!r:.40}"
        )
    return name


def check_scenario(scenario: pb.Scenario) -> None:
    """Checks all but the variants' options, and sets the shares that are unset."""
    checked_name("a scenario's name", scenario.name)
    if not 0 < len(scenario.variants) <= limits.VARIANTS:
        raise InvalidInputError(f"a scenario must have 1 to {limits.VARIANTS} variants, not {len(scenario.variants):,}")
    if len(scenario.description.encode()) > limits.DESCRIPTION_BYTES:
        raise InvalidInputError(f"a scenario's description may have at most {limits.DESCRIPTION_BYTES:,} bytes")
    names = [checked_name("a variant's name", variant.name) for variant in scenario.variants]
    for variant in scenario.variants:
        if names.count(variant.name) > 1:
            raise InvalidInputError(f"two variants are named {quoted(variant.name)}")
        if not variant.HasField("share"):
            variant.share = 1
        if not 0 <= variant.share <= _MOST_SHARE:
            problem = f"share must be from 0 to {_MOST_SHARE:,.0f}, not {variant.share:g}"
            raise InvalidInputError(f"variant {quoted(variant.name)}: {problem}")
    if not any(variant.share for variant in scenario.variants):
        raise InvalidInputError("at least one variant must have a share above 0")
    if (size := scenario.ByteSize()) > limits.SCENARIO_BYTES:
        raise InvalidInputError(f"a scenario may have at most {limits.SCENARIO_BYTES:,} bytes, not {size:,}")
