//! The policy's rules, as tables. Each row is a query, and which stored series may answer it.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    BestQuery, Policy,
    policy::{Question, decide, named_series},
    statuses::Statuses,
};
use crate::{
    model::{
        Device, Key, Measurement, Recency, Record, RecordRef, SeriesBest, Setup, SetupParts,
        Status, Target, Trial, Workload,
    },
    service::{IdOrKey, Rank, WorkloadRef},
};

const KEY: &str = r#"["gemm", 64]"#;
const SM_70: &str = "cuda -arch=sm_70";
const SM_70_OTHER_OPTIONS: &str = "cuda -arch=sm_70 -libs=cudnn";
const SM_75: &str = "cuda -arch=sm_75";
const SM_90: &str = "cuda -arch=sm_90";

/// A stored series of the workload. Results call it by `name`.
#[derive(Clone, Copy)]
struct Stored {
    name: &'static str,
    tuner: &'static str,
    target: &'static str,
    device: &'static str,
    toolchain: &'static str,
    status: Status,
}

fn timed(name: &'static str, target: &'static str, device: &'static str) -> Stored {
    Stored {
        name,
        tuner: "mine",
        target,
        device,
        toolchain: "",
        status: Status::Timed,
    }
}

impl Stored {
    fn with(self, status: Status) -> Self {
        Self { status, ..self }
    }

    fn under(self, toolchain: &'static str) -> Self {
        Self { toolchain, ..self }
    }

    fn of(self, tuner: &'static str) -> Self {
        Self { tuner, ..self }
    }

    /// The series' number is its position in the test's list.
    fn series_best(&self, position: usize) -> SeriesBest {
        let workload = Workload::new(self.tuner, Key::parse(KEY).unwrap(), "").unwrap();
        let setup = Setup::new(SetupParts {
            target: Target::parse(self.target).unwrap().into(),
            toolchain: self.toolchain.into(),
            ..SetupParts::of(workload)
        });
        let trial = Trial {
            config: "{}".into(),
            ..Trial::default()
        };
        let measurement = Measurement::new(setup.unwrap(), trial).unwrap();
        let reference = RecordRef {
            read_at: 1,
            turn: position as i64,
            time: 0.0,
            seq: position as i64,
            series: position as i64,
            since: 1,
            config: measurement.config_id,
            status: self.status,
            cost: 1.0,
            bytes: 0,
        };
        let record = Record {
            turn: reference.turn,
            seq: reference.seq,
            id: measurement.id,
            config_id: measurement.config_id,
            setup: measurement.setup,
            device: Device::parse(self.device).unwrap(),
            trial: measurement.trial,
            source: Arc::default(),
            line: 0,
        };
        SeriesBest {
            reference,
            record: record.into(),
            recency: Recency::default(),
            lead: None,
        }
    }
}

fn ask(policy: Policy, target: &str, device: &str) -> BestQuery {
    BestQuery {
        workload: WorkloadRef {
            by: IdOrKey::Key(Key::parse(KEY).unwrap()),
            tuner: String::new(),
            variant: None,
        },
        target: Target::parse(target).unwrap().into(),
        label: Device::parse(device).unwrap(),
        toolchain: String::new(),
        code: String::new(),
        policy,
        rank: Rank::Lowest,
    }
}

fn own(target: &str, device: &str) -> BestQuery {
    ask(Policy::Own, target, device)
}

fn closest(target: &str, device: &str) -> BestQuery {
    ask(Policy::Closest, target, device)
}

fn tvm(target: &str) -> BestQuery {
    ask(Policy::Tvm, target, "")
}

fn under(toolchain: &str, query: BestQuery) -> BestQuery {
    BestQuery {
        toolchain: toolchain.into(),
        ..query
    }
}

/// The decision in words, such as "Exact: a b", "Arch: a, else b" or "miss: Ambiguous".
fn decision(stored: &[Stored], query: &BestQuery) -> String {
    let all_series = stored.iter().enumerate();
    let all_series = all_series.map(|(position, series)| series.series_best(position));
    let all_series = all_series.collect_vec();
    let names = |group: &Vec<&SeriesBest>| {
        let name = |series: &&SeriesBest| stored[series.reference.series as usize].name;
        group.iter().map(name).join(" ")
    };
    let question = Question {
        query,
        is_release_1: false,
        statuses: Statuses::default(),
    };
    match named_series(query, &all_series).and_then(|group| decide(&question, &group)) {
        Ok(offer) => {
            let groups = offer.groups.iter().map(names).join(", else ");
            format!("{:?}: {groups}", offer.matched)
        }
        Err(miss) => format!("miss: {:?}", miss.kind),
    }
}

#[track_caller]
fn check(stored: &[Stored], table: &[(BestQuery, &str)]) {
    for (row, (query, expected)) in table.iter().enumerate() {
        assert_eq!(decision(stored, query), *expected, "row {}", row + 1);
    }
}

#[test]
fn own_answers_only_from_the_device_that_is_asked_about() {
    let stored = [
        timed("v100", SM_70, "v100"),
        timed("respelt", r#"{"kind": "cuda", "arch": "sm_70"}"#, "V100"),
        timed("cudnn", SM_70_OTHER_OPTIONS, "v100"),
        timed("t4", SM_75, "t4"),
        timed("nameless", SM_90, ""),
    ];
    let table = [
        (own(SM_70, "v100"), "Exact: v100 respelt"),
        (
            own("cuda -arch=sm_70 -model=v100", ""),
            "Exact: v100 respelt",
        ),
        (own("cuda -arch=sm_75 -model=v100", "t4"), "Exact: t4"),
        (own(SM_70_OTHER_OPTIONS, "v100"), "Exact: cudnn"),
        (own("cuda", "v100"), "Device: v100 respelt cudnn"),
        (own(SM_90, ""), "Unnamed: nameless"),
        (own(SM_90, "h100"), "miss: UnnamedOnly"),
        (own("llvm", "v100"), "miss: OtherTargets"),
    ];
    check(&stored, &table);
    check(&stored[..4], &[(own(SM_70, "titan"), "miss: OtherDevices")]);
    check(&[], &[(own(SM_70, "v100"), "miss: NeverTried")]);
}

#[test]
fn closest_borrows_from_the_most_alike_machine_only_if_it_must() {
    let stored = [
        timed("h100", SM_90, "h100"),
        timed("t4", SM_75, "t4"),
        timed("titan", SM_70, "titan"),
        timed("v100", SM_70, "v100"),
        timed("cudnn", SM_70_OTHER_OPTIONS, "v100"),
    ];
    let table = [
        (closest(SM_70, "titan"), "Exact: titan"),
        (closest(SM_75, "titan"), "Device: titan"),
        (closest(SM_70, "v100s"), "Arch: v100 cudnn, else titan"),
        (closest(SM_70, "titan-x"), "Arch: titan, else v100 cudnn"),
        (
            closest("cuda -arch=sm_77", "v200"),
            "Family: t4, else v100 cudnn, else titan, else h100",
        ),
        (closest("llvm", "xeon"), "miss: OtherTargets"),
    ];
    check(&stored, &table);
}

#[test]
fn status_decides_within_own_records_and_a_failure_never_answers() {
    let exact = timed("exact", SM_70, "v100");
    let same_device = timed("device", SM_70_OTHER_OPTIONS, "v100");
    let donor = timed("donor", SM_70, "titan");
    let untimed = exact.with(Status::Untimed);
    let failed = exact.with(Status::Failed);
    let table = [
        (vec![untimed, same_device], Policy::Own, "Device: device"),
        (vec![untimed, donor], Policy::Closest, "Exact: exact"),
        (vec![failed], Policy::Closest, "miss: AllFailed"),
        (vec![failed, donor], Policy::Own, "miss: AllFailed"),
        (vec![failed, donor], Policy::Closest, "Arch: donor"),
        (
            vec![donor.with(Status::Failed)],
            Policy::Closest,
            "miss: AllFailed",
        ),
    ];
    for (stored, policy, expected) in table {
        assert_eq!(decision(&stored, &ask(policy, SM_70, "v100")), expected);
    }
}

#[test]
fn toolchains_compete_unless_the_query_names_one() {
    let stored = [
        timed("old", SM_70, "v100").under("1"),
        timed("new", SM_70, "v100").under("2"),
        timed("donor", SM_70, "titan").under("3"),
    ];
    let table = [
        (own(SM_70, "v100"), "Exact: old new"),
        (under("2", own(SM_70, "v100")), "Exact: new"),
        (under("3", own(SM_70, "v100")), "miss: OtherToolchains"),
        (under("3", closest(SM_70, "v100")), "Exact: new"),
        (under("3", closest(SM_70, "other")), "Arch: donor"),
    ];
    check(&stored, &table);
}

#[test]
fn configs_that_are_a_librarys_indexes_never_cross_toolchains() {
    let stored = [
        timed("old", "", "mi300").under("1").of("tunableop"),
        timed("new", "", "mi300").under("2").of("tunableop"),
    ];
    let table = [
        (own("", "mi300"), "miss: Ambiguous"),
        (under("1", own("", "mi300")), "Exact: old"),
        (under("3", closest("", "mi300")), "miss: OtherToolchains"),
    ];
    check(&stored, &table);
    check(&stored[..1], &[(own("", "mi300"), "Exact: old")]);
}

#[test]
fn what_is_left_out_is_filled_in_only_if_there_is_one_choice() {
    let v100 = timed("v100", SM_70, "v100");
    let cudnn = timed("cudnn", SM_70_OTHER_OPTIONS, "v100");
    let t4 = timed("t4", SM_75, "t4");
    let table = [
        (vec![v100], own("", ""), "Exact: v100"),
        (vec![v100, t4], own("", ""), "miss: Ambiguous"),
        (vec![v100, t4], own("", "t4"), "Exact: t4"),
        (vec![v100, t4], own("", "h100"), "miss: OtherDevices"),
        (vec![v100, cudnn], own("", "v100"), "miss: Ambiguous"),
        (
            vec![v100, t4.under("2")],
            under("2", own("", "")),
            "Exact: t4",
        ),
        (
            vec![v100, v100.of("theirs")],
            own(SM_70, "v100"),
            "miss: Ambiguous",
        ),
    ];
    for (stored, query, expected) in table {
        assert_eq!(decision(&stored, &query), expected, "{query:?}");
    }
}

#[test]
fn tvm_takes_the_model_and_then_each_key_across_devices() {
    let stored = [
        timed("v100", "cuda -model=v100", "v100"),
        timed("t4", "cuda -model=t4", "t4"),
        timed("untimed", "cuda -model=a10", "a10").with(Status::Untimed),
        timed("mali", "opencl -device=mali", ""),
    ];
    let table = [
        (tvm("cuda -model=t4"), "Model: t4"),
        (tvm("llvm -model=t4"), "Model: t4"),
        (tvm("cuda -model=a10"), "Key: v100 t4 untimed"),
        (tvm("opencl -device=mali"), "Key: mali"),
        (tvm("llvm"), "miss: OtherTargets"),
    ];
    check(&stored, &table);
}
