//! The stored bytes of a trial. This is a released format: extend it only through unused flag bits.
//!
//! Integers are LEB128, floats are little-endian, and bytes follow their length. A body has:
//!
//! 1. A byte of flags, whose low two bits are the verdict.
//! 2. The error number.
//! 3. The number of costs, and the costs.
//! 4. The cost to rank by, the trial time and the timestamp, each only if the flags say so.
//! 5. The error text.
//! 6. The original: how many bytes it shares with the start of its setup's basis, how many with
//!    the end, and the bytes between.
//! 7. The config: its offset and length in the original if the flags say so, or else its bytes.

use prost::{
    bytes::{Buf, BufMut},
    encoding::{decode_varint, encode_varint},
};

use crate::model::{Trial, Verdict};

const VERDICT_BITS: u8 = 0b11;
const MEAN: u8 = 0;
const RANK_BY: u8 = 1;
const UNTIMED: u8 = 2;
const FAILED: u8 = 3;

const HAS_TRIAL_TIME: u8 = 1 << 2;
const HAS_TIMESTAMP: u8 = 1 << 3;
const CONFIG_IS_IN_ORIGINAL: u8 = 1 << 4;

const BASIS_BYTES: usize = 2048;
/// Usually enough for all of a body but its costs and its original.
const SMALL_PARTS_BYTES: usize = 48;
/// Lines of one setup share hundreds of bytes at the start, so this many are compared at once.
const BLOCK: usize = 16;
/// How many places in the original are tried for the config.
const CONFIG_SEARCH_TRIES: usize = 32;

/// What the records of a setup are encoded against, given its first.
pub fn basis(first: &Trial) -> &[u8] {
    let original = first.original.as_bytes();
    &original[..original.len().min(BASIS_BYTES)]
}

pub fn encode(trial: &Trial, basis: &[u8]) -> Vec<u8> {
    let original = trial.original.as_bytes();
    let shared_start = shared_at_start(original, basis);
    let shared_end = shared_at_end(&original[shared_start..], basis);
    let middle = &original[shared_start..original.len() - shared_end];
    let config_offset = find_config(original, trial.config.as_bytes());

    let costs_bytes = size_of_val(trial.costs.as_slice());
    let mut body = Vec::with_capacity(middle.len() + costs_bytes + SMALL_PARTS_BYTES);
    body.push(flags_of(trial, config_offset));
    put_size(&mut body, trial.error_no.cast_unsigned() as usize);
    put_numbers(&mut body, trial);
    put_bytes(&mut body, trial.error_text.as_bytes());

    put_size(&mut body, shared_start);
    put_size(&mut body, shared_end);
    put_bytes(&mut body, middle);

    if let Some(offset) = config_offset {
        put_size(&mut body, offset);
        put_size(&mut body, trial.config.len());
    } else {
        put_bytes(&mut body, trial.config.as_bytes());
    }
    body
}

/// `None` if the bytes are damaged.
pub fn decode(mut body: &[u8], basis: &[u8]) -> Option<Trial> {
    let body = &mut body;
    let flags = body.try_get_u8().ok()?;
    let error_no = (take_size(body)? as u32).cast_signed();

    let cost_count = take_size(body)?;
    let costs: Option<Vec<f64>> = (0..cost_count).map(|_| take_float(body)).collect();
    let mut trial = Trial {
        error_no,
        costs: costs?,
        ..Trial::default()
    };
    trial.verdict = match flags & VERDICT_BITS {
        MEAN => Verdict::Mean,
        RANK_BY => Verdict::RankBy(take_float(body)?),
        UNTIMED => Verdict::Untimed,
        _ => Verdict::Failed,
    };
    if flags & HAS_TRIAL_TIME != 0 {
        trial.trial_time = Some(take_float(body)?);
    }
    if flags & HAS_TIMESTAMP != 0 {
        trial.timestamp = Some(take_float(body)?);
    }

    trial.error_text = take_text(body)?.to_owned();
    trial.original = take_original(body, basis)?;
    trial.config = if flags & CONFIG_IS_IN_ORIGINAL != 0 {
        let offset = take_size(body)?;
        let length = take_size(body)?;
        trial.original.get(offset..)?.get(..length)?.to_owned()
    } else {
        take_text(body)?.to_owned()
    };
    Some(trial)
}

fn flags_of(trial: &Trial, config_offset: Option<usize>) -> u8 {
    let mut flags = match trial.verdict {
        Verdict::Mean => MEAN,
        Verdict::RankBy(_) => RANK_BY,
        Verdict::Untimed => UNTIMED,
        Verdict::Failed => FAILED,
    };
    if trial.trial_time.is_some() {
        flags |= HAS_TRIAL_TIME;
    }
    if trial.timestamp.is_some() {
        flags |= HAS_TIMESTAMP;
    }
    if config_offset.is_some() {
        flags |= CONFIG_IS_IN_ORIGINAL;
    }
    flags
}

/// Where the config is in the original, if it is found soon.
///
/// A real searcher would find it anywhere, but building one costs more than the rest of a body.
fn find_config(original: &[u8], config: &[u8]) -> Option<usize> {
    memchr::memchr_iter(*config.first()?, original)
        .take(CONFIG_SEARCH_TRIES)
        .find(|&offset| original[offset..].starts_with(config))
}

/// How many bytes the two have in common before the first that differs.
fn shared_at_start(left: &[u8], right: &[u8]) -> usize {
    let [left_blocks, right_blocks] = [left, right].map(|bytes| bytes.as_chunks::<BLOCK>().0);
    let whole = BLOCK * shared_length(left_blocks.iter(), right_blocks.iter());
    whole + shared_length(left[whole..].iter(), right[whole..].iter())
}

fn shared_at_end(left: &[u8], right: &[u8]) -> usize {
    shared_length(left.iter().rev(), right.iter().rev())
}

fn shared_length<T: PartialEq>(
    left: impl Iterator<Item = T>,
    right: impl Iterator<Item = T>,
) -> usize {
    left.zip(right).take_while(|(a, b)| a == b).count()
}

/// Writes the costs and the optional numbers.
fn put_numbers(body: &mut Vec<u8>, trial: &Trial) {
    put_size(body, trial.costs.len());
    for &cost in &trial.costs {
        body.put_f64_le(cost);
    }
    if let Verdict::RankBy(cost) = trial.verdict {
        body.put_f64_le(cost);
    }
    if let Some(seconds) = trial.trial_time {
        body.put_f64_le(seconds);
    }
    if let Some(timestamp) = trial.timestamp {
        body.put_f64_le(timestamp);
    }
}

fn put_size(body: &mut Vec<u8>, size: usize) {
    encode_varint(size as u64, body);
}

fn put_bytes(body: &mut Vec<u8>, bytes: &[u8]) {
    put_size(body, bytes.len());
    body.extend_from_slice(bytes);
}

fn take_original(body: &mut &[u8], basis: &[u8]) -> Option<String> {
    let shared_start = take_size(body)?;
    let shared_end = take_size(body)?;
    let middle = take_bytes(body)?;
    let start = basis.get(..shared_start)?;
    let end = &basis[basis.len().checked_sub(shared_end)?..];
    String::from_utf8([start, middle, end].concat()).ok()
}

fn take_size(body: &mut &[u8]) -> Option<usize> {
    decode_varint(body).ok()?.try_into().ok()
}

fn take_float(body: &mut &[u8]) -> Option<f64> {
    body.try_get_f64_le().ok()
}

fn take_bytes<'a>(body: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = take_size(body)?;
    body.split_off(..size)
}

fn take_text<'a>(body: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(take_bytes(body)?).ok()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// Its few letters make it share much with another, and two of them share a first byte.
    fn random_text(random: &mut Rng) -> String {
        const LETTERS: [char; 5] = ['a', 'b', 'é', 'è', '\0'];
        let length = random.usize(..12);
        let letters = (0..length).map(|_| random.choice(LETTERS).unwrap());
        letters.collect()
    }

    fn random_float(random: &mut Rng) -> f64 {
        let floats = [0.0, -0.0, f64::NAN, f64::INFINITY, random.f64()];
        random.choice(floats).unwrap()
    }

    fn random_trial(random: &mut Rng) -> Trial {
        let config = random_text(random);
        let mut original = random_text(random);
        if random.bool() {
            original += &config;
        }
        original += &random_text(random);

        let verdicts = [
            Verdict::Mean,
            Verdict::RankBy(0.5),
            Verdict::Untimed,
            Verdict::Failed,
        ];
        let cost_count = random.usize(..4);
        Trial {
            original,
            config,
            costs: (0..cost_count).map(|_| random_float(random)).collect(),
            verdict: random.choice(verdicts).unwrap(),
            error_no: random.i32(..),
            error_text: random_text(random),
            trial_time: random.bool().then(|| random_float(random)),
            timestamp: random.bool().then(|| random_float(random)),
        }
    }

    #[test]
    fn a_shared_start_is_found_to_the_byte() {
        let basis = [b'a'; 3 * BLOCK];
        for shared in 0..=basis.len() {
            let original = [&basis[..shared], &[b'b'; BLOCK]].concat();
            assert_eq!(shared_at_start(&original, &basis), shared);
        }
    }

    #[test]
    fn any_trial_comes_back_bit_for_bit_and_no_cut_body_is_misread() {
        let random = &mut Rng::with_seed(1);
        for _ in 0..5000 {
            let basis = random_text(random).into_bytes();
            let trial = random_trial(random);
            let body = encode(&trial, &basis);

            // They are compared as text, because NaN is not equal to itself.
            let decoded = decode(&body, &basis).unwrap();
            assert_eq!(format!("{decoded:?}"), format!("{trial:?}"));

            let cut = &body[..random.usize(..body.len())];
            assert!(decode(cut, &basis).is_none());
        }
    }
}
