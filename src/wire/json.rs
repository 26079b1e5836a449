//! Reads a protobuf `Value` as JSON.
//!
//! A `Value` holds every number as a double, so whole numbers are turned back into integers.

use prost_types::value::Kind;
use serde_json::Value;

/// A double holds every integer up to this one.
const LARGEST_EXACT_INTEGER: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// What becomes of a number that may not be what the caller typed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InexactNumbers {
    /// For a key, where a rounded integer would name another workload.
    Refuse,
    /// An integer above 2^53 stays a float, and a number that is not finite becomes `null`.
    Accept,
}

/// The error says what is wrong, in words that follow a field's name.
pub fn to_json(value: &prost_types::Value, inexact: InexactNumbers) -> Result<Value, &'static str> {
    match &value.kind {
        None | Some(Kind::NullValue(_)) => Ok(Value::Null),
        Some(Kind::BoolValue(flag)) => Ok(Value::from(*flag)),
        Some(Kind::StringValue(text)) => Ok(Value::from(text.as_str())),
        Some(Kind::NumberValue(number)) => number_to_json(*number, inexact),
        Some(Kind::ListValue(list)) => {
            let items = list.values.iter();
            items.map(|item| to_json(item, inexact)).collect()
        }
        Some(Kind::StructValue(object)) => object
            .fields
            .iter()
            .map(|(name, member)| Ok((name, to_json(member, inexact)?)))
            .collect(),
    }
}

fn number_to_json(number: f64, inexact: InexactNumbers) -> Result<Value, &'static str> {
    let is_whole = number.fract() == 0.0;
    if is_whole && number.abs() <= LARGEST_EXACT_INTEGER {
        return Ok(Value::from(number as i64));
    }
    if inexact == InexactNumbers::Refuse {
        if !number.is_finite() {
            return Err("holds a number that is not finite");
        }
        // What is too large for 64 bits can only have been meant as a float.
        if is_whole && number.abs() < u64::MAX as f64 {
            return Err("holds an integer above 2^53, which may have been rounded; use key_json");
        }
    }
    Ok(Value::from(number))
}

#[cfg(test)]
mod tests {
    use super::{InexactNumbers::*, *};

    #[test]
    fn whole_numbers_become_integers_while_a_double_holds_them_exactly() {
        let text = |number, inexact| number_to_json(number, inexact).map(|json| json.to_string());

        for inexact in [Accept, Refuse] {
            assert_eq!(text(8.0, inexact).unwrap(), "8");
            assert_eq!(text(0.5, inexact).unwrap(), "0.5");
            assert!(number_to_json(1e30, inexact).unwrap().is_f64());
        }
        assert!(number_to_json(1e17, Accept).unwrap().is_f64());
        assert!(text(1e17, Refuse).unwrap_err().contains("2^53"));
        assert_eq!(text(f64::NAN, Accept).unwrap(), "null");
        assert!(text(f64::NAN, Refuse).unwrap_err().contains("not finite"));
    }
}
