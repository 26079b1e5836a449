//! Knows the files that Triton, Inductor and Helion keep beside their tuning results.
//!
//! None of them is read. This only words the refusal, so that the user learns what to do instead.

use std::io;

use super::{detect, format::Hints};
use crate::text::input::Input;

/// What starts the refusal of a file that is in no format.
const REASON_START: &str = "not a supported format: ";
/// Enough for a binary file's signature, and less than any log's line.
const LEAST_BYTES: usize = 20;
const MOST_BYTES: usize = 2 << 10;

const KERNEL_ENDINGS: &[&str] = &[
    "amdgcn", "cubin", "glir", "hsaco", "llir", "ptx", "sass", "spv", "ttgir", "ttir",
];
/// Other programs use these too, so they count only in a folder that is named by a hash.
const ENDINGS_IN_HASH_FOLDER: &[&str] = &["lock", "so", "source"];
const GRAPH_FOLDERS: &[&str] = &["aotautograd", "fxgraph"];
/// The lengths of a hash in base32. Triton's is whole, and Inductor's may have a letter before it.
const HASH_LENGTHS: [usize; 2] = [51, 52];
/// Saved artifacts start with a checksum of four bytes. Then come version 1 and a short length.
const ARTIFACTS_SIGNATURE: &[u8] = b"\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnreadKind {
    CompiledKernel,
    GeneratedCode,
    CompiledGraph,
    InductorTimings,
    InductorWinner,
    InductorLog,
    HelionConfig,
    HelionLog,
    HelionAheadOfTime,
}

impl UnreadKind {
    const ALL: [Self; 9] = [
        Self::CompiledKernel,
        Self::GeneratedCode,
        Self::CompiledGraph,
        Self::InductorTimings,
        Self::InductorWinner,
        Self::InductorLog,
        Self::HelionConfig,
        Self::HelionLog,
        Self::HelionAheadOfTime,
    ];

    /// Its name in JSON, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::CompiledKernel => "compiled_kernel",
            Self::GeneratedCode => "generated_code",
            Self::CompiledGraph => "compiled_graph",
            Self::InductorTimings => "inductor_timings",
            Self::InductorWinner => "inductor_winner",
            Self::InductorLog => "inductor_log",
            Self::HelionConfig => "helion_config",
            Self::HelionLog => "helion_log",
            Self::HelionAheadOfTime => "helion_ahead_of_time",
        }
    }

    /// What it is, why it is not read, and what to do instead.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::CompiledKernel => {
                "a part of a kernel that Triton compiled (its binary, IR, launcher or metadata), \
                 which holds no tuning results; import the cache's *.autotune.json files, \
                 or run the program under `tunedb run`"
            }
            Self::GeneratedCode => {
                "code that Inductor or Helion generated, or a by-product of building it, which \
                 holds no tuning results; to store those, run the program under `tunedb run`"
            }
            Self::CompiledGraph => {
                "PyTorch's compiled graphs (the FX graph or AOTAutograd cache, saved cache \
                 artifacts, or a package), which are code that tunedb never loads; to store \
                 Inductor's choices, run the program under `tunedb run` with an empty cache"
            }
            Self::InductorTimings => {
                "Inductor's cache of max-autotune timings, which names each choice only by a hash \
                 of one build's code; to store readable choices, run the program under `tunedb run`"
            }
            Self::InductorWinner => {
                "Inductor's winner for a pointwise or reduction kernel, which names no kernel, \
                 shape, device or time; to store the trials behind it, run the program under \
                 `tunedb run` with an empty cache"
            }
            Self::InductorLog => {
                "Inductor's printed autotuning summary, which names no device and only the fastest \
                 choices; to store them all, run the program under `tunedb run`"
            }
            Self::HelionConfig => {
                "a config that Helion saved, which names no kernel, shape or device; import the \
                 *.best_config files of Helion's cache, or run the program under `tunedb run`"
            }
            Self::HelionLog => {
                "a log of a Helion search, which lacks the key that Helion finds a winner by; \
                 import the *.best_config files of Helion's cache, \
                 or run the program under `tunedb run`"
            }
            Self::HelionAheadOfTime => {
                "data of Helion's ahead-of-time tuning, which only its own heuristics can use; \
                 keep it with the kernel, or tune with Helion's default cache under `tunedb run`"
            }
        }
    }

    /// The refusal of one such file.
    pub fn reason(self) -> String {
        format!("{REASON_START}it is {}", self.explanation())
    }

    /// The kind that a server's refusal speaks of.
    pub fn with_reason(reason: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.reason() == reason)
    }

    pub(super) fn of_path(hints: &Hints) -> Option<Self> {
        let name = hints.base_name();
        let (stem, _) = name.split_once('.').unwrap_or((name, ""));
        let ending = name.rsplit('.').next().unwrap_or_default();
        let is_in_hash_folder = hints.folder_name().is_some_and(is_hash);
        let is_below = |folders: &[&str]| hints.path_parts().any(|part| folders.contains(&part));

        let is_kernel = KERNEL_ENDINGS.contains(&ending)
            || name.starts_with("__grp__")
            || (is_in_hash_folder && ENDINGS_IN_HASH_FOLDER.contains(&ending));
        let is_graph = ending == "pt2" || (is_in_hash_folder && is_below(GRAPH_FOLDERS));
        // Inductor's winners may lie under the same hashes, and are known by their content.
        let is_generated = (stem.starts_with('c') && is_hash(stem) && ending != "best_config")
            || hints.folder_name() == Some("precompiled_headers");
        first_that_holds([
            (is_kernel, Self::CompiledKernel),
            (is_graph, Self::CompiledGraph),
            (is_generated, Self::GeneratedCode),
            (name.starts_with("_helion_aot_"), Self::HelionAheadOfTime),
            (stem == "autotune_search_space", Self::HelionLog),
        ])
    }

    fn of_start(bytes: &[u8]) -> Option<Self> {
        let after_checksum = bytes.get(4..).unwrap_or_default();
        if after_checksum.starts_with(ARTIFACTS_SIGNATURE) {
            return Some(Self::CompiledGraph);
        }
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        text.retain(|letter| !letter.is_ascii_whitespace());
        let starts = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        // The members before the first nested object. A record may have the same inside its config.
        let top = text
            .strip_prefix('{')
            .and_then(|rest| rest.split('{').next());
        let has = |name: &str| top.is_some_and(|top| top.contains(&format!("\"{name}\":")));

        let is_kernel = starts(&[r#"{"child_paths":{"#])
            || (starts(&[r#"{"hash":"#]) && text.contains(r#""target":{"backend":"#));
        let is_timings = starts(&[r#"{"system":{"hash":"#, r#"{"system":{"device":"#]);
        let is_printed =
            starts(&["AutotuneChoicesStats:"]) || (starts(&["AUTOTUNE"]) && text.contains("mm("));
        let is_helion_log = starts(&["run_id,timestamp_s,", "timestamp_s,config_index,", "[0s]"])
            || (has("run_id") && (has("kernel_source") || has("event")));
        let is_ahead_of_time =
            starts(&["kernel_name,shape_hash,"]) || text.contains(r#""shape_key":{"kernel_name":"#);
        first_that_holds([
            (is_kernel, Self::CompiledKernel),
            (is_timings, Self::InductorTimings),
            (has("configs_hash"), Self::InductorWinner),
            (is_printed, Self::InductorLog),
            (has("block_sizes"), Self::HelionConfig),
            (is_helion_log, Self::HelionLog),
            (is_ahead_of_time, Self::HelionAheadOfTime),
        ])
    }
}

/// What the file is, if it is of a kind that is not read. It takes nothing from the input.
pub(super) fn identify(hints: &Hints, input: &mut Input) -> io::Result<Option<UnreadKind>> {
    // A format that the user chose outweighs a file's name, but not its content.
    let by_path = UnreadKind::of_path(hints).filter(|_| hints.format.is_none());
    if by_path.is_some() || hints.line_offset > 0 {
        return Ok(by_path);
    }
    let start = peek_start(input)?;
    // A tuner's own line may hold any words.
    let text = String::from_utf8_lossy(&start);
    let first_line = text.lines().next().unwrap_or_default().trim();
    if detect::line_formats().any(|format| format.growth(first_line).is_some()) {
        return Ok(None);
    }
    Ok(UnreadKind::of_start(&start))
}

/// The first line, or the start of indented JSON. It does not wait for a log's next line.
fn peek_start(input: &mut Input) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < MOST_BYTES
        && let Some(byte) = input.peek(bytes.len())?
    {
        bytes.push(byte);
        let is_indented = matches!(bytes[..], [b'{', b'\n' | b'\r', ..]);
        if matches!(byte, b'\n' | b'\r') && bytes.len() >= LEAST_BYTES && !is_indented {
            break;
        }
    }
    Ok(bytes)
}

fn is_hash(name: &str) -> bool {
    let is_base32 = |byte: u8| byte.is_ascii_alphabetic() || matches!(byte, b'2'..=b'7');
    HASH_LENGTHS.contains(&name.len()) && name.bytes().all(is_base32)
}

fn first_that_holds<const N: usize>(cases: [(bool, UnreadKind); N]) -> Option<UnreadKind> {
    let found = cases.into_iter().find(|(holds, _)| *holds);
    found.map(|(_, kind)| kind)
}
