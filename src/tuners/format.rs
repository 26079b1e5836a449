//! The names of the file formats.

use std::{fmt, str::FromStr};

use crate::model::{Invalid, Record, excerpt};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Autotvm,
    AutotvmPickle,
    AutoScheduler,
    MetaSchedule,
    KernelTuner,
    T4,
    Tunableop,
    Triton,
    VllmMoe,
    Tunedb,
}

impl Format {
    pub const ALL: [Self; 10] = [
        Self::Autotvm,
        Self::AutotvmPickle,
        Self::AutoScheduler,
        Self::MetaSchedule,
        Self::KernelTuner,
        Self::T4,
        Self::Tunableop,
        Self::Triton,
        Self::VllmMoe,
        Self::Tunedb,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Autotvm => "autotvm",
            Self::AutotvmPickle => "autotvm_pickle",
            Self::AutoScheduler => "auto_scheduler",
            Self::MetaSchedule => "meta_schedule",
            Self::KernelTuner => "kernel_tuner",
            Self::T4 => "t4",
            Self::Tunableop => "tunableop",
            Self::Triton => "triton",
            Self::VllmMoe => "vllm_moe",
            Self::Tunedb => "tunedb",
        }
    }

    pub fn names() -> String {
        Self::ALL.map(Self::name).join(", ")
    }

    /// The tuner whose records it holds. Our own format holds any tuner's.
    pub fn tuner(self) -> Option<&'static str> {
        match self {
            Self::Tunedb => None,
            Self::AutotvmPickle => Some(Self::Autotvm.name()),
            Self::T4 => Some(Self::KernelTuner.name()),
            other => Some(other.name()),
        }
    }

    /// Whether the record has original text, and that is in this format.
    pub fn wrote(self, record: &Record) -> bool {
        record.setup.format == self.name() && !record.trial.original.is_empty()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let wanted = text.trim().replace('-', "_");
        Self::ALL
            .into_iter()
            .find(|format| format.name().eq_ignore_ascii_case(&wanted))
            .ok_or_else(|| {
                Invalid::new(
                    "format",
                    format!("{} is not one of {}", excerpt(text), Self::names()),
                )
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back_in_any_case() {
        for format in Format::ALL {
            assert_eq!(format.name().to_uppercase().parse(), Ok(format));
        }
        assert!(
            "csv"
                .parse::<Format>()
                .unwrap_err()
                .cause
                .contains("autotvm, autotvm_pickle, auto_scheduler")
        );
    }
}
