//! TVM's tags, such as `nvidia/nvidia-t4`, and the targets that they stand for.
//!
//! In both tables a line has a tag's name, a tab, and its target. Record ids hash those targets,
//! so no line may change. A tag that a later TVM adds goes in the second table.

use super::Reading;

/// The tags of TVM 0.16, which are those that release 1 knew.
const FIRST_TAGS: &str = include_str!("tags.tsv");
/// The tags that TVM has added since, up to 0.27.
const LATER_TAGS: &str = include_str!("later_tags.tsv");
/// The tags to which a later TVM gives another `arch` than the table does.
const LATER_ARCHS: [(&str, &str); 1] = [("nvidia/nvidia-h100", "sm_90a")];

pub struct Tag {
    /// Its target, as a kind and options.
    pub words: &'static str,
    /// The `arch` that it has in a later TVM, if that is another.
    pub later_arch: Option<&'static str>,
}

impl Tag {
    pub fn named(name: &str, reading: Reading) -> Option<Self> {
        if !looks_like_tag(name) {
            return None;
        }
        let words_in = |table: &'static str| {
            let mut lines = table.lines();
            lines.find_map(|line| line.strip_prefix(name)?.strip_prefix('\t'))
        };
        if reading == Reading::Release1 {
            return Some(Self {
                words: words_in(FIRST_TAGS)?,
                later_arch: None,
            });
        }
        let changed = LATER_ARCHS.iter().find(|(tag, _)| *tag == name);
        Some(Self {
            words: words_in(FIRST_TAGS).or_else(|| words_in(LATER_TAGS))?,
            later_arch: changed.map(|(_, arch)| *arch),
        })
    }
}

/// Every tag has a slash, and no kind has one.
pub fn looks_like_tag(name: &str) -> bool {
    name.contains('/')
}
