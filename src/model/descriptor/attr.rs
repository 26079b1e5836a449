//! A descriptor's attributes, read from plain JSON (`[12]`) or typed JSON (`{"list_int": []}`).

use serde_json::{Map, Value};

use super::DataType;
use crate::model::{Invalid, excerpt};

#[derive(Debug, Clone, PartialEq)]
pub enum Attr {
    Int(i64),
    Float(f32),
    Bool(bool),
    String(String),
    Dtype(DataType),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Bools(Vec<bool>),
    Strings(Vec<String>),
    Dtypes(Vec<DataType>),
    IntLists(Vec<Vec<i64>>),
    FloatLists(Vec<Vec<f32>>),
}

/// Reads a value as one type, if it fits that type.
type ReadAttr = fn(&Value) -> Option<Attr>;

/// Each type's name and reader. Plain JSON takes the first type that fits, so integers come before
/// floats, and strings before data types.
const TYPES: [(&str, ReadAttr); 12] = [
    ("int", |value| value.as_i64().map(Attr::Int)),
    ("float", |value| float(value).map(Attr::Float)),
    ("bool", |value| value.as_bool().map(Attr::Bool)),
    ("string", |value| string(value).map(Attr::String)),
    ("dtype", |value| dtype(value).map(Attr::Dtype)),
    ("list_int", |value| {
        list(value, Value::as_i64).map(Attr::Ints)
    }),
    ("list_float", |value| list(value, float).map(Attr::Floats)),
    ("list_bool", |value| {
        list(value, Value::as_bool).map(Attr::Bools)
    }),
    ("list_string", |value| {
        list(value, string).map(Attr::Strings)
    }),
    ("list_dtype", |value| list(value, dtype).map(Attr::Dtypes)),
    ("list_list_int", |value| {
        list(value, |row| list(row, Value::as_i64)).map(Attr::IntLists)
    }),
    ("list_list_float", |value| {
        list(value, |row| list(row, float)).map(Attr::FloatLists)
    }),
];

fn float(value: &Value) -> Option<f32> {
    let number = value.as_f64()? as f32;
    number.is_finite().then_some(number)
}

fn string(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

fn dtype(value: &Value) -> Option<DataType> {
    DataType::parse("", value.as_str()?).ok()
}

fn list<T>(value: &Value, item: impl Fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    value.as_array()?.iter().map(item).collect()
}

/// Whether it holds an integer that is too large for `i64`, which would be read as a rounded float.
fn has_huge_integer(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_huge_integer),
        _ => value.is_u64() && !value.is_i64(),
    }
}

impl Attr {
    pub fn from_json(field: &str, value: &Value) -> Result<Self, Invalid> {
        let read = match value {
            Value::Object(members) => Self::from_typed(value, members),
            _ => Self::from_plain(value),
        };
        read.map_err(|cause| Invalid::new(field, cause))
    }

    fn from_typed(object: &Value, members: &Map<String, Value>) -> Result<Self, String> {
        let named_type = TYPES.iter().find(|(name, _)| members.contains_key(*name));
        match named_type {
            Some((name, read)) if members.len() == 1 => {
                let value = &members[*name];
                read(value).ok_or_else(|| format!("{} is not a valid {name}", shown(value)))
            }
            _ => {
                let names = TYPES.map(|(name, _)| name).join(", ");
                let found = shown(object);
                Err(format!(
                    "{found} must have one member, named for its type: {names}"
                ))
            }
        }
    }

    fn from_plain(value: &Value) -> Result<Self, String> {
        if value.as_array().is_some_and(Vec::is_empty) {
            return Err(r#"an empty list needs its type, as in {"list_int": []}"#.into());
        }
        if has_huge_integer(value) {
            return Err(format!("{} overflows a 64-bit integer", shown(value)));
        }
        let first_fit = TYPES.iter().find_map(|(_, read)| read(value));
        first_fit.ok_or_else(|| {
            format!(
                "{} is not an integer, a 32-bit float, a boolean, a string \
                 or a list of one of these",
                shown(value)
            )
        })
    }
}

fn shown(value: &Value) -> String {
    excerpt(&value.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn plain_json_takes_the_narrowest_type() {
        let read = |value| Attr::from_json("attr", &value).unwrap();
        assert_eq!(read(json!(1)), Attr::Int(1));
        assert_eq!(read(json!(1.0)), Attr::Float(1.0));
        assert_eq!(read(json!({"float": 1})), Attr::Float(1.0));
        assert_eq!(read(json!("DT_FLOAT")), Attr::String("DT_FLOAT".into()));
        assert_eq!(read(json!([1, 0.5])), Attr::Floats(vec![1.0, 0.5]));
        assert_eq!(
            read(json!([[1, -1], []])),
            Attr::IntLists(vec![vec![1, -1], vec![]])
        );
    }

    #[test]
    fn what_fits_no_type_is_refused() {
        for (value, cause) in [
            (json!([]), "needs its type"),
            (json!(null), "is not an integer"),
            (json!([1, "a"]), "is not an integer"),
            (json!(1e300), "32-bit float"),
            (json!([u64::MAX]), "overflows"),
            (json!({"int": 0.5}), "not a valid int"),
            (json!({"dtype": "DT_REAL"}), "not a valid dtype"),
            (json!({"int": 1, "float": 1}), "one member"),
            (json!({"integer": 1}), "list_list_float"),
        ] {
            let error = Attr::from_json("attr", &value).unwrap_err();
            assert!(error.cause.contains(cause), "{value}: {error}");
        }
    }
}
