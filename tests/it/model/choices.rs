//! The random records and questions. They are few enough in kind that they often meet.

use fastrand::Rng;

use super::{
    answers::Question,
    plain::{Run, TestTarget, Values},
};
use crate::v1::Rank;

/// Records are measured within this many seconds, in no order.
const SECONDS: u8 = 12;
const TILES: u64 = 4;

const PLAIN: TestTarget = TestTarget {
    text: "llvm",
    options: "none",
};
const RESPELT: TestTarget = TestTarget {
    text: "llvm -keys=edge",
    options: "none",
};
const OTHER: TestTarget = TestTarget {
    text: "llvm -mcpu=znver3",
    options: "znver3",
};
/// A repeated entry is picked more often. The empty name is no device.
const TARGETS: [TestTarget; 5] = [PLAIN, PLAIN, PLAIN, RESPELT, OTHER];
const DEVICES: [&str; 7] = ["x", "x", "x", "y", "gpu 1", "gpu_1", ""];

/// A workload, and what varies among its records.
#[derive(Clone, Copy)]
struct Kind {
    key: &'static str,
    toolchains: &'static [&'static str],
    codes: &'static [&'static str],
    untimed_percent: u8,
}

const KINDS: [Kind; 4] = [
    Kind {
        key: r#"["a", 1]"#,
        toolchains: &[""],
        codes: &[""],
        untimed_percent: 0,
    },
    Kind {
        key: r#"["a", [1]]"#,
        toolchains: &["", "cc 1.1", "cc 1.2", "cc 1.2"],
        codes: &[""],
        untimed_percent: 0,
    },
    Kind {
        key: r#"["b"]"#,
        toolchains: &["cc 1.1", "cc 1.2"],
        codes: &["", "first", "second"],
        untimed_percent: 15,
    },
    Kind {
        key: r#"["c"]"#,
        toolchains: &["", "cc 1.1", "cc 1.2"],
        codes: &[""],
        untimed_percent: 85,
    },
];

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub fn one_in(count: u8, random: &mut Rng) -> bool {
    random.u8(..count) == 0
}

pub fn device(random: &mut Rng) -> &'static str {
    pick(random, &DEVICES)
}

pub fn named_device(random: &mut Rng) -> &'static str {
    pick(random, &DEVICES[..DEVICES.len() - 1])
}

pub fn second(random: &mut Rng) -> f64 {
    random.u8(..SECONDS).into()
}

pub fn key_and_tile(random: &mut Rng) -> (&'static str, u64) {
    (pick(random, &KINDS).key, random.u64(..TILES))
}

pub fn values(random: &mut Rng) -> Values {
    let kind = pick(random, &KINDS);
    let run = if random.u8(..100) < kind.untimed_percent {
        Run::Untimed
    } else if one_in(4, random) {
        Run::Failed
    } else {
        // Some are within 2% of each other, where rank `stable` keeps its winner.
        Run::Timed(pick(random, &[0.5, 1.0, 1.005, 1.01, 1.015, 1.03, 1.5]))
    };
    Values {
        key: kind.key,
        target: pick(random, &TARGETS),
        toolchain: pick(random, kind.toolchains),
        code: pick(random, kind.codes),
        tile: random.u64(..TILES),
        run,
        time: second(random) + random.f64(),
    }
}

pub fn question(random: &mut Rng) -> Question {
    let kind = pick(random, &KINDS);
    let (toolchain, code) = (
        pick(random, kind.toolchains),
        pick(random, &["first", "second"]),
    );
    let target = pick(random, &TARGETS);
    Question {
        key: kind.key,
        target,
        device: device(random),
        toolchain: if one_in(4, random) { toolchain } else { "" },
        code: if one_in(4, random) { code } else { "" },
        rank: pick(random, &[Rank::Lowest, Rank::Median, Rank::Stable]),
    }
}
