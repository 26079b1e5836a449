"""Times stored traces again: each is rebuilt from its own module, and then run in turns."""

from __future__ import annotations

import contextlib
import functools
import json
from typing import TYPE_CHECKING, Any, Sequence

import tvm
from tvm.s_tir import meta_schedule as ms

from .. import Client, Confirmed, InvalidArgument, Job, Leaders, Record
from .._adapter import PlaceOptions, TunerClient, TunerError, take_turns, tuner_errors
from . import _codec
from ._job_targets import read_target
from ._own_records import FAILED_SECONDS

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A build process takes long to start, and may pass the usual limit of 30 seconds.
_BUILD_SECONDS = 300


def confirm(
    client: Client,
    *,
    builder: Any = "local",
    runner: Any = "local",
    rounds: int = 3,
    **options: Unpack[PlaceOptions],
) -> list[Confirmed]:
    """Like `Client.confirm`, for MetaSchedule's records on the client's device.

    `builder` and `runner` are as for `tune_tir`. Modules of other TVM versions are passed over.
    """
    tuner_client = TunerClient(_codec.TUNER, client, {})
    version = _codec.tvm_version()
    options.setdefault("toolchain", tuner_client.toolchain or version)

    def time_place(place: Leaders, turns: list[Record]) -> tuple[int, int]:
        return time_again(tuner_client, place, turns, builder, runner)

    def can_load(variant: str) -> bool:
        return variant.startswith(f"{version}/")

    return tuner_client.confirm(time_place, rounds, options, can_load)


def local_builder(processes: int | None) -> Any:
    return ms.builder.LocalBuilder(max_workers=processes, timeout_sec=_BUILD_SECONDS)


def time_again(
    client: TunerClient, place: Job | Leaders, turns: Sequence[Record], builder: Any, runner: Any
) -> tuple[int, int]:
    """Takes the turns. Gives how many were timed, and how many failed."""
    if not place.target:
        raise InvalidArgument(
            f"target: the records of {place.workload_name} have none to build for"
        )
    context_ids = {record.context_id for record in turns} - {""}
    modules = {context_id: client.context(context_id) for context_id in context_ids}

    def store(record: Record, costs: Any, error: str) -> None:
        costs = costs or [FAILED_SECONDS]
        line = _with_costs(record.original, costs) if record.original else ""
        module = modules.get(record.context_id, "")
        client.submit_repeat(place, record, costs, line=line, context=module, error=error)

    with contextlib.closing(_Kernels(place, turns, modules, builder, runner)) as kernels:
        return take_turns(turns, kernels.measure, store)


class _Kernels:
    """The kernels of one place. They are built together, so that no build disturbs a timing."""

    def __init__(
        self,
        place: Job | Leaders,
        records: Sequence[Record],
        modules: dict[str, str],
        builder: Any,
        runner: Any,
    ) -> None:
        self._key = place.key
        self._equality = place.variant.rpartition("/")[2]
        self._target = read_target(place.target)
        self._device_type = tvm.device(self._target.get_target_device_type()).type
        self._records = {record.id: record for record in records}
        self._modules = modules
        self._builder = local_builder(None) if builder == "local" else builder
        self._runner = ms.Runner.create(runner) if isinstance(runner, str) else runner
        self._built: dict[str, Any] = {}
        self._errors: dict[str, str] = {}
        self._workload = functools.lru_cache(maxsize=None)(self._read_workload)

    def measure(self, record: Record) -> list[float]:
        # An error counts for one turn. The next turn of that config builds it anew.
        if record.id not in self._built and record.id not in self._errors:
            self._build_missing()
        if record.id in self._errors:
            raise TunerError(self._errors.pop(record.id))
        (future,) = self._runner.run([self._built[record.id]])
        result = future.result()
        if result.error_msg or not result.run_secs:
            raise TunerError(str(result.error_msg or "the runner gave no time"))
        return [float(seconds) for seconds in result.run_secs]

    def close(self) -> None:
        for kernel in self._built.values():
            # TVM does the same after each batch of a search.
            with contextlib.suppress(OSError):
                ms.utils.remove_build_dir(kernel.artifact_path)

    def _build_missing(self) -> None:
        candidates = {}
        for id, record in self._records.items():
            if id not in self._built and id not in self._errors:
                try:
                    candidates[id] = self._replay(record)
                except TunerError as error:
                    self._errors[id] = f"its trace cannot be replayed: {error}"
        inputs = [
            ms.builder.BuilderInput(each.sch.mod, self._target) for each in candidates.values()
        ]
        results = self._builder.build(inputs) if inputs else []
        for (id, candidate), result in zip(candidates.items(), results):
            if result.error_msg:
                self._errors[id] = str(result.error_msg)
            else:
                self._built[id] = ms.runner.RunnerInput(
                    result.artifact_path, self._device_type, candidate.args_info
                )

    def _replay(self, record: Record) -> Any:
        workload = self._workload(record.context_id)
        with tuner_errors():
            return _codec.read_record(record.original, workload).as_measure_candidate()

    def _read_workload(self, context_id: str) -> Any:
        """A trace names blocks, so only the very module that it was measured on will do."""
        if not context_id:
            raise TunerError("it was stored without its module")
        with tuner_errors():
            workload = _codec.read_workload(self._modules[context_id])
        if _codec.module(workload, self._equality).key != self._key:
            raise TunerError("its module is not the workload that it is filed under")
        return workload


def _with_costs(line: str, costs: list[float]) -> str:
    """The line with other times. TVM might spell a replayed trace anew, as another config."""
    (_, fields), _ = json.JSONDecoder().raw_decode(line.lstrip())
    fields[1] = costs
    return _codec.dumps([0, fields])
