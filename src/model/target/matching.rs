//! How two targets relate. Nothing here is stored, so these rules can improve without a migration.

use super::{Digest, Options, Target};

/// Options that say nothing about how fast a config runs.
const IGNORED: [&str; 2] = ["model", "tag"];

/// What TVM fills in whatever machine it runs on; writing one out changes nothing.
fn constant_defaults(kind: &str) -> &'static str {
    match kind {
        "cuda" => "max_num_threads=1024 thread_warp_size=32",
        "nvptx" => "max_num_threads=1024 thread_warp_size=32 mtriple=nvptx64-cuda",
        "rocm" => {
            "max_num_threads=256 max_threads_per_block=256 max_shared_memory_per_block=65536 thread_warp_size=64 \
             mtriple=amdgcn-amdhsa-hcc"
        }
        "opencl" => {
            "max_num_threads=256 max_threads_per_block=256 max_shared_memory_per_block=16384 thread_warp_size=1 \
             texture_spatial_limit=16384 max_function_args=128"
        }
        "metal" => {
            "max_num_threads=256 max_threads_per_block=256 max_shared_memory_per_block=32768 thread_warp_size=16 \
             max_function_args=31"
        }
        "vulkan" => {
            "max_num_threads=256 max_threads_per_block=256 thread_warp_size=1 supports_float32=1 supports_int32=1"
        }
        "webgpu" => "max_num_threads=256",
        _ => "",
    }
}

pub fn compared_options(kind: &str, options: &Options) -> Options {
    // TVM derives `feature.*` from the other options, and only some of its writers include them.
    let counts = |name: &str| {
        !IGNORED.contains(&name)
            && !Target::OLD_OPTIONS.contains(&name)
            && !name.starts_with("feature.")
    };
    let is_default = |name: &str, value: &str| {
        constant_defaults(kind)
            .split(' ')
            .any(|default| default.split_once('=') == Some((name, value)))
    };
    let respelt = options
        .iter()
        .filter(|(name, _)| counts(name))
        .map(|(name, value)| (name, one_spelling(name, value)));
    respelt
        .filter(|(name, value)| !is_default(name, value))
        .map(|(name, value)| (name.clone(), value))
        .collect()
}

fn one_spelling(name: &str, value: &str) -> String {
    match name {
        "mtriple" => without_vendor(value),
        "mattr" | "libs" => {
            let mut items: Vec<&str> = value.split(',').collect();
            items.sort_unstable();
            items.dedup();
            items.join(",")
        }
        _ => value.into(),
    }
}

/// A triple is `arch[-vendor]-system[-abi]`, so its second part is a vendor unless it names a system.
fn without_vendor(triple: &str) -> String {
    let mut parts: Vec<&str> = triple.split('-').collect();
    if parts.len() > 3 || (parts.len() == 3 && !["linux", "windows", "none"].contains(&parts[1])) {
        parts.remove(1);
    }
    if parts[0] == "arm64" {
        parts[0] = "aarch64";
    }
    parts.join("-")
}

/// An instruction set, and its width where the target shows it.
struct InstructionSet<'a>(&'a str, Option<u8>);

impl Target {
    /// The same kind, and the same options however they are spelt.
    pub fn same_options(&self, other: &Self) -> bool {
        self.same_kind(other) && self.compared == other.compared
    }

    /// Equal for targets that have the same options. Only for what may be forgotten when the rules change.
    pub fn options_digest(&self) -> [u8; 16] {
        let start = Digest::new("options/1").field(&self.kind);
        self.compared
            .iter()
            .fold(start, |digest, (name, value)| {
                digest.field(name).field(value)
            })
            .finish()
    }

    /// Feeds a hasher with exactly what [`Self::same_options`] compares.
    pub fn hash_options(&self, state: &mut impl std::hash::Hasher) {
        std::hash::Hash::hash(&(&self.kind, &self.compared), state);
    }

    pub fn same_kind(&self, other: &Self) -> bool {
        self.kind == other.kind
    }

    /// The same kind, and at least the options that `wanted` gives.
    pub fn has_options_of(&self, wanted: &Self) -> bool {
        self.same_kind(wanted)
            && wanted
                .compared
                .iter()
                .all(|(name, value)| self.compared.get(name) == Some(value))
    }

    /// The same kind, and both give the same `arch` or `mcpu`.
    pub fn same_arch(&self, other: &Self) -> bool {
        let agree = |name| {
            self.option(name)
                .is_some_and(|value| other.option(name) == Some(value))
        };
        // `-mcpu=generic` exists for every instruction set.
        self.same_kind(other)
            && (agree("arch") || agree("mcpu"))
            && (!self.is_cpu() || self.same_family(other))
    }

    /// The same kind and first key; for CPUs, the same instruction set.
    pub fn same_family(&self, other: &Self) -> bool {
        if !self.same_kind(other) {
            return false;
        }
        if !self.is_cpu() {
            return self.keys.first() == other.keys.first();
        }
        let (InstructionSet(ours, our_bits), InstructionSet(theirs, their_bits)) =
            (self.instruction_set(), other.instruction_set());
        ours == theirs
            && our_bits
                .zip(their_bits)
                .is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// How many options one has that the other lacks or gives another value.
    pub fn option_distance(&self, other: &Self) -> usize {
        let lacking = |a: &Options, b: &Options| {
            a.iter()
                .filter(|(name, value)| b.get(*name) != Some(value))
                .count()
        };
        lacking(&self.compared, &other.compared) + lacking(&other.compared, &self.compared)
    }

    /// How far apart two numbered architectures are, such as `sm_75` and `sm_86`.
    pub fn arch_distance(&self, other: &Self) -> Option<u32> {
        let number = |target: &Self| {
            let arch = target.option("arch").or(target.option("mcpu"))?;
            let digits = arch.strip_prefix("sm_").or(arch.strip_prefix("gfx"))?;
            u32::from_str_radix(digits, if arch.starts_with("gfx") { 16 } else { 10 }).ok()
        };
        Some(number(self)?.abs_diff(number(other)?))
    }

    fn is_cpu(&self) -> bool {
        matches!(self.kind.as_str(), "llvm" | "c")
    }

    fn instruction_set(&self) -> InstructionSet<'_> {
        let starts =
            |text: &str, prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
        if let Some(arch) = self
            .option("mtriple")
            .and_then(|triple| triple.split('-').next())
        {
            return match arch {
                "x86_64" | "amd64" => InstructionSet("x86", Some(64)),
                "i386" | "i486" | "i586" | "i686" => InstructionSet("x86", Some(32)),
                _ if starts(arch, &["aarch64", "arm64"]) => InstructionSet("arm", Some(64)),
                _ if starts(arch, &["arm", "thumb"]) => InstructionSet("arm", Some(32)),
                _ if starts(arch, &["riscv"]) => {
                    InstructionSet("riscv", Some(if arch.contains("64") { 64 } else { 32 }))
                }
                other => InstructionSet(other, None),
            };
        }
        let cpu = self.option("mcpu").unwrap_or("");
        let has_key = |key: &str| self.keys.iter().any(|own| own == key);
        if starts(cpu, &["cortex-m"]) {
            InstructionSet("arm", Some(32))
        } else if starts(
            cpu,
            &[
                "cortex-",
                "neoverse-",
                "apple-",
                "carmel",
                "kryo",
                "a64fx",
                "thunderx",
                "ampere",
            ],
        ) || has_key("arm_cpu")
        {
            InstructionSet("arm", None)
        } else if starts(cpu, &["sifive-", "generic-rv", "rocket-", "spacemit-"])
            || has_key("riscv_cpu")
        {
            InstructionSet("riscv", None)
        } else if starts(cpu, &["hexagon"]) || has_key("hexagon") {
            InstructionSet("hexagon", None)
        } else if starts(cpu, &["pwr", "power", "ppc"]) {
            InstructionSet("powerpc64le", None)
        } else {
            InstructionSet("x86", Some(64))
        }
    }
}
