//! What can be wrong with a server, in words for people and for metrics.

use crate::store;

/// If several are found, the first of these is reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    Replaced,
    Damaged,
    Unreachable,
    WriterDead,
    DiskFull,
    WriterStuck,
    WritesFail,
}

impl FaultKind {
    pub const ALL: [Self; 7] = [
        Self::Replaced,
        Self::Damaged,
        Self::Unreachable,
        Self::WriterDead,
        Self::DiskFull,
        Self::WriterStuck,
        Self::WritesFail,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Replaced => "replaced",
            Self::Damaged => "damaged",
            Self::Unreachable => "unreachable",
            Self::WriterDead => "writer_dead",
            Self::DiskFull => "disk_full",
            Self::WriterStuck => "writer_stuck",
            Self::WritesFail => "writes_fail",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub kind: FaultKind,
    pub cause: String,
}

impl Fault {
    pub(super) fn new(kind: FaultKind, cause: impl ToString) -> Self {
        let cause = cause.to_string();
        Self { kind, cause }
    }

    /// `otherwise` is the kind for an error that does not itself say what is wrong.
    pub(super) fn of(error: &store::Error, otherwise: FaultKind) -> Self {
        let kind = match error {
            store::Error::Replaced(_) => FaultKind::Replaced,
            store::Error::Damaged(_) => FaultKind::Damaged,
            store::Error::Full => FaultKind::DiskFull,
            _ => otherwise,
        };
        Self::new(kind, error)
    }
}
