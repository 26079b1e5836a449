//! The Python classes that AutoTVM's pickles name.

/// The module of `ConfigEntity` and of the knobs' classes.
pub const SPACE_MODULE: &str = "tvm.autotvm.task.space";

/// One type of knob.
pub struct KnobClass {
    /// What stands for it in JSON.
    pub tag: &'static str,
    pub name: &'static str,
    /// The attribute that holds the knob's value.
    pub attribute: &'static str,
}

pub const KNOB_CLASSES: &[KnobClass] = &[
    KnobClass {
        tag: "sp",
        name: "SplitEntity",
        attribute: "size",
    },
    KnobClass {
        tag: "re",
        name: "ReorderEntity",
        attribute: "perm",
    },
    KnobClass {
        tag: "an",
        name: "AnnotateEntity",
        attribute: "anns",
    },
    KnobClass {
        tag: "ot",
        name: "OtherOptionEntity",
        attribute: "val",
    },
];

pub const UNKNOWN_KNOB: &str = "a knob is of no known type";

/// Whether `module.name` is one of AutoTVM's own classes or of the usual exceptions.
pub fn is_harmless(class: &str) -> bool {
    match class.rsplit_once('.').unwrap_or_default() {
        (SPACE_MODULE, "ConfigEntity" | "InstantiationError") => true,
        (SPACE_MODULE, name) => KNOB_CLASSES.iter().any(|knob| knob.name == name),
        ("builtins" | "__builtin__" | "exceptions", name) => {
            ["object", "RuntimeError", "TimeoutError", "ValueError"].contains(&name)
        }
        ("collections", "OrderedDict")
        | ("copy_reg" | "copyreg", "_reconstructor")
        | ("tvm.autotvm.measure.measure", "MeasureErrorNo")
        | ("tvm._ffi.base", "TVMError") => true,
        _ => false,
    }
}
