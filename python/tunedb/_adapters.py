"""What the tuners' adapters share."""

from __future__ import annotations

import contextlib
import itertools
from typing import TYPE_CHECKING, Any, Callable, ClassVar, Iterable, Iterator, TypeVar

from . import _json, _wire
from ._client import Client, client_for
from ._errors import warn
from ._values import Best, Policy, Rank, Record

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from ._client.base import Options

Decoded = TypeVar("Decoded")


def stored(client: Client, *, top: int = 0, limit: int | None = None, **chosen: Unpack[_wire.Filter]) -> list[Record]:
    """Records with their original text, as a lookup: none if the server is away, unless the client is strict."""

    def ask() -> list[Record]:
        return list(itertools.islice(client.records(top=top, include_original=True, **chosen), limit))

    return client._look_up(ask, lambda _: [])


def own_setup(client: Client, target: Any, workload: Any = None) -> _wire.Filter:
    """Chooses the records of this very target on the client's device."""
    return {"workload": workload, "tuner": client.tuner, "target": target, "device": client.device, "exact": True}


def operator_history(
    client: Client, name: str, target: Any, other_devices: bool, limit: int
) -> tuple[list[Record], dict[str, Any]]:
    """The records of one operator at any shape, and each workload's key by its id."""
    chosen = own_setup(client, target)
    if other_devices:
        chosen = {"tuner": client.tuner, "target": str(target.kind.name)}
    chosen["name"] = name

    def ask() -> tuple[list[Record], dict[str, Any]]:
        # The server matches any part of a name.
        workloads = client.workloads(tuner=client.tuner, name=name)
        keys: dict[str, Any] = {workload.id: workload.key for workload in workloads if workload.name == name}
        records = (record for record in client.records(**chosen) if record.workload_id in keys)
        return list(itertools.islice(records, limit)), keys

    return client._look_up(ask, lambda _: ([], {}))


def usable(records: Iterable[Record], decode: Callable[[Record], Decoded]) -> Iterator[Decoded]:
    """Decodes each record, and skips with a warning those that the tuner cannot use."""
    for record in records:
        try:
            decoded = decode(record)
        except TunerError as error:
            warn(f"skipping record {record.id}, which this tuner cannot use: {error}")
        else:
            yield decoded


class TunerError(Exception):
    """The tuner refused a stored record."""


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """TVM raises errors of any type, often with a stack dump, for text that it cannot read."""
    try:
        yield
    except Exception as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
        raise TunerError(f"{type(error).__name__}: {lines[-1][:300]}") from error


def explain_miss(best: Best) -> None:
    """A workload that was never tuned is normal. One that was tuned, but gives no answer here, is worth a word."""
    if best.miss not in ("", "never_tried", "unreachable"):
        warn(f"no tuned config: {best.reason}")


class PinnedContext:
    """The part of a dispatch context that both of TVM's older tuners share; put it before TVM's own base class.

    All lookups of one `with` block read one revision, and a question asked twice gets one answer.
    """

    _tuner: ClassVar[str]

    def __init__(
        self,
        address: str | Client | None = None,
        *,
        policy: Policy = "own",
        rank: Rank = "lowest",
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self.revision: int | None = None
        """The revision that is read; pass it as `at` to repeat a compile. None until the server has answered."""
        self._client = client_for(address, self._tuner, options)
        self._policy = policy
        self._rank = rank
        self._answers: dict[tuple[str, str], Any] = {}
        self._overrides: dict[tuple[str, str], Any] = {}

    def __enter__(self) -> Self:
        self._answers.clear()
        self.revision = None
        if self._client.at is None:
            self.revision = self._client._look_up(lambda: self._client.info().revision, lambda _: None)
        tvm_context: Any = super()
        tvm_context.__enter__()
        return self

    def _override(self, target: Any, key: Any, answer: object) -> None:
        """A compiler pass's own choice, which is never sent. As in TVM, it holds for the model and each key."""
        self._overrides.update((place, answer) for place in _places(target, key))

    def _answer(self, target: Any, key: Any, decode: Callable[[Record], object]) -> Any:
        if target is None:
            raise RuntimeError("a lookup needs a target: call it inside `with tvm.target.Target(...)`")
        for place in _places(target, key):
            if place in self._overrides:
                return self._overrides[place]
        try:
            question = (str(target), _json.dumps(key))
        except TypeError:
            # A symbolic shape cannot be written in a log either, so nothing is stored for it.
            return None
        if question not in self._answers:
            best = self._client.best(key, target=target, policy=self._policy, rank=self._rank, at=self.revision)
            if self.revision is None:
                self.revision = best.revision
            self._answers[question] = next(usable([best.record] if best.record else [], decode), None)
            explain_miss(best)
        return self._answers[question]


def _places(target: Any, key: Any) -> list[tuple[str, str]]:
    return [(str(name), repr(key)) for name in (target.model, *target.keys)]
