//! Pairs the two files of a format by what they hold, since a tuner may take any two names.
//!
//! Records point at their companion's lines by number, so the wrong companion would give them other
//! workloads without any error. Files are therefore paired only where there is no other choice.

use std::io::{self, Read};

use itertools::Itertools;

use super::{
    detect,
    format::{FilePair, FormatRef, Recognition, without_gzip_ending},
    formats,
};
use crate::text::{decode::without_mark, input::Input};

/// How much of a file is searched for its first line of a pair's format.
const START_BYTES: usize = 4 << 10;

/// A file that holds either the records of a pair or their companion.
pub struct Half {
    format: FormatRef,
    is_companion: bool,
    /// What is left of the file's name without the words that say which half it is.
    stem: String,
}

impl Half {
    /// Gives `None` for any other file. Of such a file, usually only the start is read.
    pub fn read(name: &str, file: &mut dyn Read) -> io::Result<Option<Self>> {
        if detect::is_program(name) {
            return Ok(None);
        }
        let mut input = Input::open(file, 0)?;
        input.peek(START_BYTES)?;
        let start = &input.buffered()[..input.buffered().len().min(START_BYTES)];
        let start = String::from_utf8_lossy(start);
        let mut lines = without_mark(&start).split(['\n', '\r']).map(str::trim);
        let first = lines.find_map(|line| Some((line, pair_format_of(line)?)));
        let Some((line, (format, pair))) = first else {
            return Ok(None);
        };
        let is_companion = (pair.is_companion_line)(line);
        // Both files joined into one need no other file.
        if is_companion && has_records(&mut input)? {
            return Ok(None);
        }
        Ok(Some(Self {
            format,
            is_companion,
            stem: stem(pair, name),
        }))
    }
}

/// The index of each file of records that has a sure companion, with the index of that companion.
///
/// Two files are a pair if they are the only halves of their format, or the only two with one stem.
pub fn match_halves(halves: &[Half]) -> Vec<(usize, usize)> {
    let only_pair = |group: &[usize]| match *group {
        [a, b] if halves[b].is_companion && !halves[a].is_companion => Some((a, b)),
        [a, b] if halves[a].is_companion && !halves[b].is_companion => Some((b, a)),
        _ => None,
    };
    let by_format = (0..halves.len()).into_group_map_by(|&index| halves[index].format.name());
    let mut pairs = Vec::new();
    for group in by_format.into_values() {
        if let Some(pair) = only_pair(&group) {
            pairs.push(pair);
            continue;
        }
        let by_stem = group
            .into_iter()
            .into_group_map_by(|&index| &halves[index].stem);
        pairs.extend(by_stem.values().filter_map(|group| only_pair(group)));
    }
    pairs
}

/// The format of two files that is sure of this line.
fn pair_format_of(line: &str) -> Option<(FormatRef, FilePair)> {
    formats().find_map(|format| {
        let pair = format.layout().pair()?;
        (format.recognizes(line) == Recognition::Yes).then_some((format, pair))
    })
}

fn has_records(input: &mut Input) -> io::Result<bool> {
    let mut bytes = Vec::new();
    while let Some(line) = input.read_line(&mut bytes)? {
        if let Ok(Some(text)) = line.text(&bytes)
            && let Some((_, pair)) = pair_format_of(text)
            && !(pair.is_companion_line)(text)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `bert json` of both `bert_workloads.json` and `TuningRecords-bert.json.gz`.
fn stem(pair: FilePair, name: &str) -> String {
    let name = without_gzip_ending(name);
    let mut stem = name.to_lowercase();
    for word in pair.role_words {
        stem = stem.replace(word, " ");
    }
    let words = stem.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).join(" ")
}
