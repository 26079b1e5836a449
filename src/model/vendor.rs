//! Who makes a device, as far as its names and its target tell.
//!
//! No id depends on this, so the table can grow without a migration.

use std::{collections::HashMap, sync::LazyLock};

use super::Target;

/// The maker of some hardware. One maker's config may have parameters that no other's compiler
/// knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Vendor(&'static str);

const AMD: Vendor = Vendor("AMD");
const INTEL: Vendor = Vendor("Intel");
const NVIDIA: Vendor = Vendor("NVIDIA");
const HUAWEI: Vendor = Vendor("Huawei");
const HYGON: Vendor = Vendor("Hygon");
const QUALCOMM: Vendor = Vendor("Qualcomm");

/// What a word of a device's name stands for.
#[derive(Clone, Copy, PartialEq)]
enum Clue {
    Company,
    /// A line of GPUs or other accelerators.
    Accelerator,
    /// A model on its own. It counts for less, since `Intel Arc Pro A40` is not NVIDIA's A40.
    Model,
    /// A line of CPUs.
    Processor,
}

/// The words that give a vendor away. `#` stands for a digit and whatever follows it.
const WORDS: &[(Vendor, Clue, &str)] = &[
    (NVIDIA, Clue::Company, "nvidia"),
    (
        NVIDIA,
        Clue::Accelerator,
        "tesla geforce quadro titan titanx titanxp titanv rtx rtx# gtx gtx# nvs jetson tegra orin \
         xavier dgx hgx",
    ),
    (
        NVIDIA,
        Clue::Model,
        "k20 k40 k80 m40 m60 p40 p100 v100 t4 a10 a16 a30 a40 a100 a800 a2000 a4000 a4500 a5000 \
         a5500 a6000 l4 l20 l40 h20 h100 h200 h800 gh200 b100 b200 b300 gb10 gb200 gb300 tx1 tx2 \
         1060 1070 1080 2060 2070 2080 3060 3070 3080 3090 4060 4070 4080 4090 5070 5080 5090",
    ),
    (AMD, Clue::Company, "amd ati"),
    (AMD, Clue::Accelerator, "instinct radeon firepro vega vega#"),
    (
        AMD,
        Clue::Model,
        "mi# gfx# rx rx# navi navi# cdna# rdna# w6600 w6800 w7800 w7900 r9700",
    ),
    (AMD, Clue::Processor, "epyc epyc# ryzen ryzen# threadripper"),
    (INTEL, Clue::Company, "intel habana"),
    (INTEL, Clue::Accelerator, "arc iris uhd gaudi gaudi#"),
    (INTEL, Clue::Model, "pvc a750 a770 b580"),
    (INTEL, Clue::Processor, "xeon xeon# celeron i3 i5 i7 i9"),
    (HUAWEI, Clue::Company, "huawei"),
    (HUAWEI, Clue::Accelerator, "ascend ascend#"),
    (HUAWEI, Clue::Model, "910b 910c 310p"),
    (HYGON, Clue::Company, "hygon"),
    (HYGON, Clue::Accelerator, "dcu"),
    (HYGON, Clue::Model, "k100 z100 bw#"),
    (QUALCOMM, Clue::Company, "qualcomm"),
    (QUALCOMM, Clue::Accelerator, "adreno adreno#"),
    (Vendor("Amazon"), Clue::Accelerator, "trainium trainium#"),
    (Vendor("Apple"), Clue::Company, "apple"),
    (Vendor("Arm"), Clue::Accelerator, "mali immortalis"),
    (Vendor("Biren"), Clue::Company, "biren biren#"),
    (Vendor("Cambricon"), Clue::Accelerator, "cambricon mlu mlu#"),
    (Vendor("Enflame"), Clue::Company, "enflame"),
    (Vendor("Google"), Clue::Accelerator, "tpu tpu#"),
    (Vendor("Iluvatar"), Clue::Accelerator, "iluvatar bi"),
    (Vendor("Imagination"), Clue::Accelerator, "powervr"),
    (Vendor("Kunlunxin"), Clue::Company, "kunlun kunlunxin"),
    (Vendor("MetaX"), Clue::Accelerator, "metax mxc#"),
    (Vendor("Moore Threads"), Clue::Accelerator, "mtt mthreads"),
    (Vendor("T-Head"), Clue::Accelerator, "ppu"),
    (Vendor("Tenstorrent"), Clue::Company, "tenstorrent"),
];

impl Vendor {
    /// The vendor of the device that has these names, in lower case, and runs this target.
    pub(super) fn of<'a>(names: impl Iterator<Item = &'a str>, target: &Target) -> Option<Self> {
        let words = names.flat_map(|name| name.split(|letter: char| !letter.is_alphanumeric()));
        let clues: Vec<(Self, Clue)> = words.filter_map(clue_in).collect();
        let by = |wanted: Clue| {
            let first = clues.iter().find(|(_, clue)| *clue == wanted);
            first.map(|(vendor, _)| *vendor)
        };

        let processor = by(Clue::Processor);
        if target.is_cpu() {
            return processor.or(by(Clue::Company));
        }
        // A name such as `AMD EPYC` is the host's, and its company need not have made the GPU.
        let company = by(Clue::Company).filter(|_| processor.is_none());
        company
            .or(by(Clue::Accelerator))
            .or(by(Clue::Model))
            .or(Self::of_kind(target.kind()))
            .or(processor)
    }

    fn of_kind(kind: &str) -> Option<Self> {
        match kind {
            "cuda" | "nvptx" => Some(NVIDIA),
            "rocm" => Some(AMD),
            "hexagon" => Some(QUALCOMM),
            _ => None,
        }
    }
}

/// Looks a word up whole, then without the letters after its number, then as `letters#`.
fn clue_in(word: &str) -> Option<(Vendor, Clue)> {
    static CLUES: LazyLock<HashMap<&str, (Vendor, Clue)>> = LazyLock::new(|| {
        let mut clues = HashMap::new();
        for &(vendor, clue, words) in WORDS {
            clues.extend(words.split(' ').map(|word| (word, (vendor, clue))));
        }
        clues
    });

    if let Some(&clue) = CLUES.get(word) {
        return Some(clue);
    }
    let first_digit = word.find(|letter: char| letter.is_ascii_digit())?;
    let model = word.trim_end_matches(char::is_alphabetic);
    let series = format!("{}#", &word[..first_digit]);
    CLUES.get(model).or(CLUES.get(series.as_str())).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vendor(name: &str, target: &str) -> &'static str {
        let name = name.to_lowercase();
        let vendor = Vendor::of([name.as_str()].into_iter(), &Target::parse(target).unwrap());
        vendor.map_or("", |vendor| vendor.0)
    }

    #[test]
    fn a_name_tells_its_vendor_as_drivers_and_tuners_spell_it() {
        let cases = [
            (
                "NVIDIA",
                "NVIDIA_H20-3e|9.0:NVIDIA X100|Tesla_T4|Quadro GV100",
            ),
            (
                "NVIDIA",
                "GeForce RTX 4090|rtx3090|1080ti|titanx|Orin (nvgpu)",
            ),
            (
                "NVIDIA",
                "A100-SXM4-80GB|h100|L40S|T4|A10G|GRID V100S-32Q|A4000",
            ),
            ("AMD", "AMD_Instinct_MI325_OAM|Radeon_8060S_Graphics|MI300X"),
            (
                "AMD",
                "gfx942:sramecc+:xnack-|gfx90a|gfx1151|W7800|RX 7900 XTX",
            ),
            ("AMD", "gfx942130|gfx950100|gfx90a6e|gfx906_60"),
            ("NVIDIA", "NVIDIA B300 SXM6 AC|NVIDIA GB300"),
            (
                "Intel",
                "Intel(R)_Arc(TM)_Pro_B60_Graphics|Arc Pro A40|Gaudi2",
            ),
            ("Huawei", "Ascend910B2|Ascend 310P|910B"),
            ("Hygon", "Hygon DCU|K100_AI|BW200|Z100L"),
            ("Apple", "Apple M2 Max|Apple A16"),
            ("Iluvatar", "Iluvatar BI-V150|BI-V100"),
            ("Moore Threads", "MTT S4000"),
            (
                "",
                "Z500|gpu-a|box-1|v1000|amd64|Example GPU|Mi 11|archive|é9ü",
            ),
        ];
        for (wanted, names) in cases {
            for name in names.split('|') {
                assert_eq!(vendor(name, ""), wanted, "{name}");
            }
        }
    }

    #[test]
    fn the_target_says_which_part_of_a_machine_is_meant() {
        let cases = [
            ("rig-1", "cuda", "NVIDIA"),
            ("rig-1", "rocm", "AMD"),
            ("rig-1", "vulkan", ""),
            ("AMD EPYC 7763", "cuda", "NVIDIA"),
            // PyTorch calls AMD's GPUs `cuda` too.
            ("AMD Instinct MI300X", "cuda", "AMD"),
            ("AMD EPYC 7763", "llvm", "AMD"),
            ("i7-8700", "llvm", "Intel"),
            ("xeon-with-a100", "llvm", "Intel"),
            ("xeon-with-a100", "opencl", "NVIDIA"),
            ("a100-box", "llvm", ""),
        ];
        for (name, target, wanted) in cases {
            assert_eq!(vendor(name, target), wanted, "{name} on {target}");
        }
    }
}
