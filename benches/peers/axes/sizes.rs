//! The usual size along each axis.

const GROWTH: usize = 10;

#[derive(Clone, Copy)]
pub struct Sizes {
    /// The trials of a long search, which each deep workload has in one place.
    pub records: usize,
    /// The shallow workloads.
    pub workloads: usize,
    /// Each deep workload was measured on every device, under every toolchain, with every code.
    pub devices: usize,
    pub toolchains: usize,
    pub codes: usize,
    /// The records are spread evenly over this many files.
    pub sources: usize,
    /// The records are sent in this many calls.
    pub revisions: usize,
    /// They stay open during every operation. A server allows 1,024.
    pub watchers: usize,
    /// Queued jobs, and the misses that they were made from. A server allows 10,000 of each.
    pub jobs: usize,
}

pub const USUAL: Sizes = Sizes {
    records: 2000,
    workloads: 2000,
    devices: 8,
    toolchains: 4,
    codes: 4,
    sources: 1000,
    revisions: 400,
    watchers: 100,
    jobs: 800,
};

pub struct Axis {
    pub name: &'static str,
    size: fn(&mut Sizes) -> &mut usize,
}

const fn axis(name: &'static str, size: fn(&mut Sizes) -> &mut usize) -> Axis {
    Axis { name, size }
}

/// The name of the axis along which one place grows.
pub const RECORDS: &str = "records";

pub static AXES: [Axis; 9] = [
    axis(RECORDS, |sizes| &mut sizes.records),
    axis("workloads", |sizes| &mut sizes.workloads),
    axis("devices", |sizes| &mut sizes.devices),
    axis("toolchains", |sizes| &mut sizes.toolchains),
    axis("codes", |sizes| &mut sizes.codes),
    axis("sources", |sizes| &mut sizes.sources),
    axis("revisions", |sizes| &mut sizes.revisions),
    axis("watchers", |sizes| &mut sizes.watchers),
    axis("jobs", |sizes| &mut sizes.jobs),
];

impl Axis {
    pub fn usual_size(&self) -> usize {
        let mut sizes = USUAL;
        *(self.size)(&mut sizes)
    }

    /// The usual sizes, but for this axis.
    pub fn grown(&self) -> Sizes {
        let mut sizes = USUAL;
        *(self.size)(&mut sizes) *= GROWTH;
        sizes
    }
}
