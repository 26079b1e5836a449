//! The stored bytes of a trial. This is a released format: extend it only through unused flag bits.
//!
//! A body is a flags byte, then: the error number, the costs, each optional number that is flagged, the error text,
//! the original, and the config. Integers are LEB128 and floats are little-endian. The original is kept as how much it
//! shares with the start and the end of its setup's basis, and the bytes between. The config is a span of the original
//! where it can be.

use prost::{
    bytes::{Buf, BufMut},
    encoding::{decode_varint, encode_varint},
};

use crate::model::{Trial, Verdict};

const VERDICT_BITS: u8 = 0b11;
const HAS_TRIAL_TIME: u8 = 1 << 2;
const HAS_TIMESTAMP: u8 = 1 << 3;
const CONFIG_IS_SPAN: u8 = 1 << 4;

const BASIS_BYTES: usize = 2048;

/// What later records of a setup are stored against, given its first.
pub fn basis(first: &Trial) -> &[u8] {
    &first.original.as_bytes()[..first.original.len().min(BASIS_BYTES)]
}

pub fn encode(trial: &Trial, basis: &[u8]) -> Vec<u8> {
    let original = trial.original.as_bytes();
    let start = shared(original.iter(), basis.iter());
    let end = shared(original[start..].iter().rev(), basis.iter().rev());
    let middle = &original[start..original.len() - end];
    let span = find(original, trial.config.as_bytes());
    let (verdict, ranked_by) = match trial.verdict {
        Verdict::Mean => (0, None),
        Verdict::RankBy(cost) => (1, Some(cost)),
        Verdict::Untimed => (2, None),
        Verdict::Failed => (3, None),
    };
    let flag = |set: bool, bit: u8| if set { bit } else { 0 };

    let mut out = Vec::with_capacity(middle.len() + 8 * trial.costs.len() + 48);
    out.push(
        verdict
            | flag(trial.trial_time.is_some(), HAS_TRIAL_TIME)
            | flag(trial.timestamp.is_some(), HAS_TIMESTAMP)
            | flag(span.is_some(), CONFIG_IS_SPAN),
    );
    put_size(&mut out, trial.error_no as u32 as usize);
    put_size(&mut out, trial.costs.len());
    for number in trial
        .costs
        .iter()
        .copied()
        .chain(ranked_by)
        .chain(trial.trial_time)
        .chain(trial.timestamp)
    {
        out.put_f64_le(number);
    }
    put_bytes(&mut out, trial.error_text.as_bytes());
    put_size(&mut out, start);
    put_size(&mut out, end);
    put_bytes(&mut out, middle);
    match span {
        Some(offset) => [offset, trial.config.len()]
            .into_iter()
            .for_each(|size| put_size(&mut out, size)),
        None => put_bytes(&mut out, trial.config.as_bytes()),
    }
    out
}

/// `None` if the bytes are damaged.
pub fn decode(mut body: &[u8], basis: &[u8]) -> Option<Trial> {
    let body = &mut body;
    let flags = body.try_get_u8().ok()?;
    let error_no = take_size(body)? as u32 as i32;
    let costs = (0..take_size(body)?)
        .map(|_| take_float(body))
        .collect::<Option<_>>()?;
    let verdict = match flags & VERDICT_BITS {
        0 => Verdict::Mean,
        1 => Verdict::RankBy(take_float(body)?),
        2 => Verdict::Untimed,
        _ => Verdict::Failed,
    };
    let trial_time = if flags & HAS_TRIAL_TIME != 0 {
        Some(take_float(body)?)
    } else {
        None
    };
    let timestamp = if flags & HAS_TIMESTAMP != 0 {
        Some(take_float(body)?)
    } else {
        None
    };
    let error_text = str::from_utf8(take_bytes(body)?).ok()?.to_owned();
    let start = basis.get(..take_size(body)?)?;
    let end = &basis[basis.len().checked_sub(take_size(body)?)?..];
    let original = String::from_utf8([start, take_bytes(body)?, end].concat()).ok()?;
    let config = if flags & CONFIG_IS_SPAN != 0 {
        original.get(take_size(body)?..)?.get(..take_size(body)?)?
    } else {
        str::from_utf8(take_bytes(body)?).ok()?
    };
    Some(Trial {
        config: config.to_owned(),
        costs,
        verdict,
        error_no,
        error_text,
        trial_time,
        timestamp,
        original,
    })
}

/// Tries only the first few places that start right: building a real searcher costs more than the rest of a body.
fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    memchr::memchr_iter(*part.first()?, text)
        .take(32)
        .find(|&start| text[start..].starts_with(part))
}

fn shared<'a>(a: impl Iterator<Item = &'a u8>, b: impl Iterator<Item = &'a u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

fn put_size(out: &mut Vec<u8>, size: usize) {
    encode_varint(size as u64, out);
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_size(out, bytes.len());
    out.extend_from_slice(bytes);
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

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn text(random: &mut Rng) -> String {
        (0..random.usize(..12))
            .map(|_| ['a', 'b', 'é', 'è', '\0'][random.usize(..5)])
            .collect()
    }

    #[test]
    fn any_trial_comes_back_bit_for_bit_and_no_cut_body_is_misread() {
        let random = &mut Rng::with_seed(1);
        let float = |random: &mut Rng| {
            [0.0, -0.0, f64::NAN, f64::INFINITY, random.f64()][random.usize(..5)]
        };
        for _ in 0..5000 {
            let (config, basis) = (text(random), text(random));
            let trial = Trial {
                original: text(random) + if random.bool() { &config } else { "" } + &text(random),
                config,
                costs: (0..random.usize(..4)).map(|_| float(random)).collect(),
                verdict: [
                    Verdict::Mean,
                    Verdict::RankBy(0.5),
                    Verdict::Untimed,
                    Verdict::Failed,
                ][random.usize(..4)],
                error_no: random.i32(..),
                error_text: text(random),
                trial_time: random.bool().then(|| float(random)),
                timestamp: random.bool().then(|| float(random)),
            };
            let body = encode(&trial, basis.as_bytes());
            assert_eq!(
                format!("{:?}", decode(&body, basis.as_bytes()).unwrap()),
                format!("{trial:?}")
            );
            assert!(decode(&body[..random.usize(..body.len())], basis.as_bytes()).is_none());
        }
    }
}
