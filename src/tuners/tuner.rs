//! What the rest of tunedb may ask about a tuner.

use std::borrow::Cow;

use serde_json::Value;

use super::{format::FormatRef, untuned::UntunedWriter};
use crate::{
    learning::{
        dataset::Labelling,
        knobs::{KnobReader, MemberKnobs},
        shape::WorkloadShape,
        splits::SplitSyntax,
    },
    model::{Context, Invalid, Key, Setup, Workload},
    text::FormatError,
};

/// Everything that is particular to one tuner.
///
/// Each default suits a tuner whose configs are flat JSON objects. No method does I/O, and each
/// gives the same result for the same arguments.
pub trait Tuner: Sync {
    /// The name that its records carry, in lower case. It is part of every id, so it never changes.
    fn name(&self) -> &'static str;

    /// The kinds of file that it writes. Each has this tuner's name as its `Format::tuner`.
    fn formats(&self) -> &'static [FormatRef] {
        &[]
    }

    /// What its records and jobs cannot do without.
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// Adds the name, family and tensors that the workload's key states.
    ///
    /// A key of an unusual shape is left as it is. An error means that a limit was passed. The
    /// tuner's readers must describe the workloads of their records in the same way.
    fn describe(&self, workload: Workload) -> Result<Workload, Invalid> {
        Ok(workload)
    }

    /// The workload that a module is the code of. Only a tuner that needs modules has them.
    ///
    /// `variant` is the caller's, and may be empty.
    fn describe_module(&self, _module: &Context, _variant: &str) -> Result<Workload, FormatError> {
        Err("this tuner's workloads have no modules".into())
    }

    /// How its configs are read as knobs and features, for suggestions, profiles and datasets.
    ///
    /// By default each member of a config is a knob.
    fn knobs(&self) -> &'static dyn KnobReader {
        &MemberKnobs
    }

    /// How its configs write loop splits, which are refitted when one shape lends to another.
    ///
    /// By default a config is lent as it is.
    fn splits(&self) -> Option<&'static dyn SplitSyntax> {
        None
    }

    /// The sizes by which the nearest workloads of the same family are found.
    ///
    /// By default they are all the numbers and words in the key.
    fn shape(&self, workload: &Workload) -> WorkloadShape {
        WorkloadShape::of_key(workload)
    }

    /// The key that the workload would have if its family were another hash of a computation.
    ///
    /// It is `None` unless both families are such hashes, and by default none is.
    fn key_under_hash(&self, _workload: &Workload, _hash: &str) -> Option<Key> {
        None
    }

    /// How the workload's rows in a dataset can be labelled.
    ///
    /// By default its FLOP count is not known, and labels are relative to the best of their place.
    fn labelling(&self, _workload: &Workload) -> Labelling {
        Labelling::default()
    }

    /// The toolchain that a worker must have to tune this workload, if the workload decides it.
    fn required_toolchain<'a>(&self, _workload: &'a Workload) -> Option<&'a str> {
        None
    }

    /// What a failed trial's error number means, if the tuner gives its numbers names.
    fn error_name(&self, _number: i32) -> Option<&'static str> {
        None
    }

    /// What people should see in place of a workload's name, if that leaves out too much.
    fn title(&self, _workload: &Workload) -> Option<String> {
        None
    }

    /// A short spelling for people of a config, if it has a better one than its JSON.
    fn brief_config(&self, _config: &Value) -> Option<String> {
        None
    }

    /// Whether, of configs that rank by the same time, it takes the one whose costs are lower when
    /// they are compared in order.
    fn breaks_ties_by_costs(&self) -> bool {
        false
    }

    /// Whether each of the workload's records is a whole search's winner, which replaces the last.
    ///
    /// The latest then wins under every rank, however fast an earlier one was.
    fn replaces_winners(&self, _workload: &Workload) -> bool {
        false
    }

    /// Whether one of its files may mix devices. A label for the whole file then applies only to
    /// the records that name none.
    fn keeps_own_device(&self) -> bool {
        false
    }

    /// How to write a list of shapes for it to tune, if it takes one.
    fn untuned_writer(&self) -> Option<UntunedWriter> {
        None
    }

    /// Whether the tuner's own reader loads records of this setup. Policy `tvm` skips the others.
    fn loads(&self, _setup: &Setup) -> bool {
        true
    }

    /// Whether the tuner's own reader looks at targets when it picks a record from a file.
    fn looks_up_by_target(&self) -> bool {
        true
    }

    /// A target's model as the tuner's own reader sees it, which is what policy `tvm` compares.
    fn loaded_model<'a>(&self, model: &'a str) -> Cow<'a, str> {
        Cow::Borrowed(model)
    }
}

/// What a tuner's records and jobs cannot do without.
#[derive(Debug, Clone, Copy)]
pub struct Needs {
    /// A file that names neither a target nor a device is refused unless the caller labels it.
    pub device_label: bool,
    /// A key is only a hash, so a worker has to be given the workload's module too.
    pub module: bool,
    /// A config means nothing under another toolchain, as an index into a library does not. Each
    /// toolchain is then a place of its own, and none lends its configs to another.
    pub same_toolchain: bool,
}

impl Default for Needs {
    fn default() -> Self {
        Self {
            device_label: true,
            module: false,
            same_toolchain: false,
        }
    }
}
