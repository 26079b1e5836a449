//! TVM's three spellings of a target, and its rule for keys.

use serde_json::{Map, Value};

use super::{Options, Target, matching};
use crate::model::{Device, excerpt};

/// One tag to a line: name, tab, the target that it stands for.
const TAGS: &str = include_str!("tags.tsv");
const HOST_DEPTH: usize = 4;
const LIST_OPTIONS: [&str; 4] = ["keys", "libs", "mattr", "cl-opt"];
const INTEGER_OPTIONS: [&str; 6] = [
    "num-cores",
    "opt-level",
    "max_num_threads",
    "max_threads_per_block",
    "max_shared_memory_per_block",
    "thread_warp_size",
];

#[derive(Default)]
struct Parts {
    kind: String,
    options: Options,
    host: Option<Target>,
}

pub fn target(text: &str, depth: usize) -> Result<Target, String> {
    if depth > HOST_DEPTH {
        return Err(format!(
            "hosts are nested deeper than the limit of {HOST_DEPTH}"
        ));
    }
    if let Some(c) = text
        .chars()
        .find(|c| c.is_control() && !c.is_ascii_whitespace())
    {
        return Err(format!("the control character {c:?} is not allowed"));
    }
    let trimmed = text.trim_start();
    let parts = match tag(trimmed.trim_end()) {
        Some(expansion) => from_words(expansion, depth)?,
        None if trimmed.starts_with('{') => from_json(trimmed, depth)?,
        None => from_words(trimmed, depth)?,
    };
    finish(text, parts)
}

fn tag(name: &str) -> Option<&'static str> {
    if !name.contains('/') {
        return None;
    }
    TAGS.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix('\t'))
}

impl Parts {
    fn set(&mut self, name: &str, value: &str, depth: usize) -> Result<(), String> {
        // Before 2020-07 the triple was spelt `-target`.
        let name = if name == "target" { "mtriple" } else { name };
        let value = match value {
            "true" if name != "model" => "1",
            "false" if name != "model" => "0",
            other => other,
        };
        let repeated = match name {
            "host" => self.host.replace(target(value, depth + 1)?).is_some(),
            _ => self.options.insert(name.into(), value.into()).is_some(),
        };
        if repeated {
            Err(format!("the option {} is given twice", excerpt(name)))
        } else {
            Ok(())
        }
    }
}

fn from_words(text: &str, depth: usize) -> Result<Parts, String> {
    let mut words = words(text)?.into_iter().peekable();
    let mut parts = Parts {
        kind: words.next().unwrap_or_default(),
        ..Parts::default()
    };
    if parts.kind.starts_with('-') {
        return Err("the kind, such as llvm or cuda, must come first".into());
    }
    while let Some(word) = words.next() {
        let option = word.trim_start_matches('-');
        if option.len() == word.len() {
            return Err(format!("the option {} has no leading dash", excerpt(&word)));
        }
        let (name, value) = match option.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None => (
                option,
                words
                    .next_if(|next| !next.starts_with('-'))
                    .unwrap_or_else(|| "1".into()),
            ),
        };
        if name.is_empty() || value.is_empty() {
            return Err(format!(
                "the option {} has an empty name or value",
                excerpt(&word)
            ));
        }
        parts.set(name, &value, depth)?;
    }
    Ok(parts)
}

/// Splits at white space. Single quotes group and a backslash escapes; double quotes are ordinary, unlike in a shell.
fn words(text: &str) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut quoted) = (Vec::new(), String::new(), false);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => word.push(chars.next().unwrap_or('\\')),
            '\'' => quoted = !quoted,
            _ if c.is_whitespace() && !quoted => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    if quoted {
        return Err("a single quote is not closed".into());
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    Ok(words)
}

fn from_json(text: &str, depth: usize) -> Result<Parts, String> {
    let mut members: Map<String, Value> =
        serde_json::from_str(text).map_err(|error| format!("bad JSON ({error})"))?;
    let mut parts = match (
        members.remove("kind"),
        members.get("tag").and_then(Value::as_str).and_then(tag),
    ) {
        (Some(Value::String(kind)), _) if !kind.is_empty() => Parts {
            kind,
            ..Parts::default()
        },
        (None, Some(expansion)) => from_words(expansion, depth)?,
        _ => return Err("\"kind\" is missing or is not a string".into()),
    };
    let plain = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    for (name, value) in &members {
        let value = match value {
            Value::Null => continue,
            Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(","),
            _ if LIST_OPTIONS.contains(&name.as_str()) => {
                return Err(format!("{name:?} must be a list"));
            }
            single => plain(single),
        };
        // What is written beside a tag overrides it.
        parts.options.remove(name);
        parts.host.take_if(|_| name == "host");
        if !value.is_empty() {
            parts.set(name, &value, depth)?;
        }
    }
    Ok(parts)
}

fn finish(
    text: &str,
    Parts {
        kind,
        mut options,
        host,
    }: Parts,
) -> Result<Target, String> {
    for name in INTEGER_OPTIONS {
        if let Some(value) = options
            .get(name)
            .filter(|value| value.parse::<i64>().is_err())
        {
            return Err(format!("{name} must be an integer, not {}", excerpt(value)));
        }
    }
    if let Some(arch) = options
        .get("arch")
        .filter(|arch| kind == "cuda" && !arch.starts_with("sm_"))
    {
        return Err(format!(
            "a CUDA arch must start with sm_, unlike {}",
            excerpt(arch)
        ));
    }
    let device = Device::parse(options.get("model").map_or("", String::as_str));
    let device = device.map_err(|invalid| format!("the model {}", invalid.cause))?;
    let keys = keys(&kind, options.remove("keys").as_deref(), &options);
    let compared = matching::compared_options(&kind, &options);
    Ok(Target {
        text: text.into(),
        kind,
        keys,
        options,
        host: host.map(Box::new),
        device,
        compared,
    })
}

fn keys(kind: &str, listed: Option<&str>, options: &Options) -> Vec<String> {
    let option = |name| options.get(name).map_or("", String::as_str);
    let (triple, cpu) = (option("mtriple"), option("mcpu"));
    let is_arm = triple.starts_with("aarch64")
        || (triple.starts_with("arm") && !cpu.starts_with("cortex-m"))
        || cpu.strip_prefix("cortex-m").is_some_and(|n| {
            ["0", "3", "4", "7", "55", "85"]
                .iter()
                .any(|m| n.starts_with(m))
        });

    let mut all: Vec<&str> = listed
        .into_iter()
        .flat_map(|list| list.split(','))
        .collect();
    if is_arm && matches!(kind, "llvm" | "c") {
        all.extend(["arm_cpu", "cpu"]);
    }
    let defaults = if all.is_empty() {
        default_keys(kind)
    } else {
        &[]
    };
    all.push(option("device"));
    all.extend(defaults);

    let mut keys: Vec<String> = Vec::new();
    for key in all {
        if !key.is_empty() && !keys.iter().any(|known| known == key) {
            keys.push(key.into());
        }
    }
    keys
}

fn default_keys(kind: &str) -> &'static [&'static str] {
    match kind {
        "llvm" | "c" | "stackvm" => &["cpu"],
        "cuda" | "nvptx" => &["cuda", "gpu"],
        "rocm" => &["rocm", "gpu"],
        "opencl" => &["opencl", "gpu"],
        "metal" => &["metal", "gpu"],
        "vulkan" => &["vulkan", "gpu"],
        "webgpu" => &["webgpu", "gpu"],
        "hexagon" => &["hexagon", "cpu"],
        "sdaccel" => &["sdaccel", "hls"],
        "aocl" | "aocl_sw_emu" => &["aocl", "hls"],
        _ => &[],
    }
}
