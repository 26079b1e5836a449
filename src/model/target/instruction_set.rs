//! The instruction set of a CPU target, as far as its triple, its CPU or its keys show it.

use super::Target;

// How the names of CPUs start.
const ARM_CPUS: [&str; 8] = [
    "cortex-",
    "neoverse-",
    "apple-",
    "carmel",
    "kryo",
    "a64fx",
    "thunderx",
    "ampere",
];
const RISCV_CPUS: [&str; 4] = ["sifive-", "generic-rv", "rocket-", "spacemit-"];
const POWER_CPUS: [&str; 3] = ["pwr", "power", "ppc"];

pub struct InstructionSet<'a> {
    name: &'a str,
    /// `None` if the target does not show it.
    bits: Option<u8>,
}

impl<'a> InstructionSet<'a> {
    pub fn of(target: &'a Target) -> Self {
        match target.option("mtriple") {
            Some(triple) => Self::of_triple(triple),
            None => Self::of_cpu_or_keys(target),
        }
    }

    /// Whether the two may be the same. A width that is not known agrees with any.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let widths_agree = self.bits.is_none() || other.bits.is_none() || self.bits == other.bits;
        self.name == other.name && widths_agree
    }

    fn of_triple(triple: &'a str) -> Self {
        let arch = triple.split('-').next().unwrap_or_default();
        let (name, bits) = match arch {
            "x86_64" | "amd64" => ("x86", Some(64)),
            "i386" | "i486" | "i586" | "i686" => ("x86", Some(32)),
            _ if starts_with_any(arch, &["aarch64", "arm64"]) => ("arm", Some(64)),
            _ if starts_with_any(arch, &["arm", "thumb"]) => ("arm", Some(32)),
            _ if arch.starts_with("riscv") && arch.contains("64") => ("riscv", Some(64)),
            _ if arch.starts_with("riscv") => ("riscv", Some(32)),
            _ => (arch, None),
        };
        Self { name, bits }
    }

    /// A target that shows nothing else is taken for x86-64.
    fn of_cpu_or_keys(target: &Target) -> Self {
        let cpu = target.option("mcpu").unwrap_or_default();
        let has_key = |key: &str| target.keys.iter().any(|own| own == key);
        let (name, bits) = if cpu.starts_with("cortex-m") {
            ("arm", Some(32))
        } else if starts_with_any(cpu, &ARM_CPUS) || has_key("arm_cpu") {
            ("arm", None)
        } else if starts_with_any(cpu, &RISCV_CPUS) || has_key("riscv_cpu") {
            ("riscv", None)
        } else if cpu.starts_with("hexagon") || has_key("hexagon") {
            ("hexagon", None)
        } else if starts_with_any(cpu, &POWER_CPUS) {
            ("powerpc64le", None)
        } else {
            ("x86", Some(64))
        };
        Self { name, bits }
    }
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}
