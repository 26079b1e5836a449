"""What the adapters of TVM's two older tuners, AutoTVM and auto_scheduler, share.

It is not part of the core: like an adapter, it uses only `_adapter`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, ClassVar

from . import Record
from ._adapter import Address, Options, Policy, Rank, TunerClient, dumps, explain_miss, usable

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


def operator_history(
    client: TunerClient, name: str, target: Any, other_devices: bool, limit: int
) -> tuple[list[Record], dict[str, Any]]:
    """An operator's records and their keys. With `other_devices`, any target of its kind counts."""
    if other_devices:
        target = str(target.kind.name)
    return client.family_records(name, target, any_device=other_devices, limit=limit)


class PinnedContext:
    """A dispatch context that answers from the server. Put it before TVM's own base class.

    All lookups of one `with` block read one revision, and a question asked twice gets one answer.
    """

    _tuner: ClassVar[str]

    def __init__(
        self,
        address: Address = None,
        *,
        policy: Policy = "own",
        rank: Rank = "lowest",
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self.revision: int | None = None
        """The revision that is read, once the server has answered. As `at` it repeats a compile."""
        self._client = TunerClient(self._tuner, address, options)
        self._policy = policy
        self._rank = rank
        self._answers: dict[tuple[str, str], Any] = {}
        self._overrides: dict[tuple[str, str], Any] = {}

    def __enter__(self) -> Self:
        self._answers.clear()
        self.revision = self._client.latest_revision()
        tvm_context: Any = super()
        tvm_context.__enter__()
        return self

    def _override(self, target: Any, key: Any, answer: object) -> None:
        """Notes a compiler pass's own choice. It answers later lookups, and is never sent."""
        for override_key in _override_keys(target, key):
            self._overrides[override_key] = answer

    def _answer(self, target: Any, key: Any, decode: Callable[[Record], object]) -> Any:
        """The winner as `decode` makes it, or None."""
        if target is None:
            raise RuntimeError(
                "a lookup needs a target: call it inside `with tvm.target.Target(...)`"
            )
        for override_key in _override_keys(target, key):
            if override_key in self._overrides:
                return self._overrides[override_key]
        try:
            question = (str(target), dumps(key))
        except TypeError:
            # A symbolic shape cannot be written in a log either, so nothing is stored for it.
            return None
        self._client.note_use(key, target=target)
        if question not in self._answers:
            best = self._client.best(
                key, target=target, policy=self._policy, rank=self._rank, at=self.revision
            )
            if self.revision is None:
                self.revision = best.revision
            winners = [best.record] if best.record else []
            self._answers[question] = next(usable(winners, decode), None)
            explain_miss(best)
        return self._answers[question]


def _override_keys(target: Any, key: Any) -> list[tuple[str, str]]:
    """As in TVM, an override holds for the target's model and for each of the target's keys."""
    return [(str(name), repr(key)) for name in (target.model, *target.keys)]
