//! Attribute values, read from plain JSON (`[12]`) or typed JSON (`{"list_int": []}`).

use serde_json::Value;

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

type Reader = fn(&Value) -> Option<Attr>;

/// Plain JSON takes the first type that fits, so integers come before floats and strings before data types.
const TYPES: [(&str, Reader); 12] = [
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
    value
        .as_f64()
        .map(|number| number as f32)
        .filter(|number| number.is_finite())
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

/// Such an integer would otherwise be rounded to a float without a word.
fn has_huge_integer(value: &Value) -> bool {
    value
        .as_array()
        .map_or(value.is_u64() && !value.is_i64(), |items| {
            items.iter().any(has_huge_integer)
        })
}

impl Attr {
    pub fn from_json(field: &str, value: &Value) -> Result<Self, Invalid> {
        let refuse = |value: &Value, cause: &str| {
            Invalid::new(field, format!("{} {cause}", excerpt(&value.to_string())))
        };
        match value {
            Value::Object(members) => {
                let typed = TYPES.iter().find_map(|(name, read)| Some((name, read, members.get(*name)?)));
                let Some((name, read, inner)) = typed.filter(|_| members.len() == 1) else {
                    let names = TYPES.map(|(name, _)| name).join(", ");
                    return Err(refuse(value, &format!("must have one member, named for its type: {names}")));
                };
                read(inner).ok_or_else(|| refuse(inner, &format!("is not a valid {name}")))
            }
            Value::Array(items) if items.is_empty() => {
                Err(Invalid::new(field, r#"an empty list needs its type, as in {"list_int": []}"#))
            }
            _ if has_huge_integer(value) => Err(refuse(value, "overflows a 64-bit integer")),
            _ => TYPES.iter().find_map(|(_, read)| read(value)).ok_or_else(|| {
                refuse(value, "is not an integer, a 32-bit float, a boolean, a string or a list of one of these")
            }),
        }
    }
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
