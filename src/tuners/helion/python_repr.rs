//! Reads and writes the text that Python's `repr` gives. Nothing is evaluated.

use serde_json::Value;

/// Deeper values stay text, which keeps a key within the limit on nesting.
const MOST_LEVELS: usize = 16;

/// The value as JSON. Tuples and sizes become lists, and what is not understood stays text.
pub fn to_json(text: &str) -> Value {
    nested_to_json(text, MOST_LEVELS)
}

fn nested_to_json(text: &str, levels_left: usize) -> Value {
    let text = text.trim();
    let tuple = between(text, "(", ")").or_else(|| between(text, "torch.Size([", "])"));
    let Some(mut items) = tuple.and_then(split_items).filter(|_| levels_left > 0) else {
        return single_to_json(text);
    };
    // A tensor ends in the set of the dimensions that are marked as static, which is mostly empty.
    if let [dtype, .., "frozenset()"] = items[..]
        && dtype.starts_with("torch.")
    {
        items.pop();
    }
    let to_json = |item| nested_to_json(item, levels_left - 1);
    items.into_iter().map(to_json).collect()
}

fn single_to_json(text: &str) -> Value {
    if let Ok(number) = text.parse::<i64>() {
        return number.into();
    }
    let string = between(text, "'", "'").filter(|inside| !inside.contains(['\\', '\'']));
    match text {
        "None" => Value::Null,
        "True" => true.into(),
        "False" => false.into(),
        _ => string
            .or_else(|| between(text, "<class '", "'>"))
            .or_else(|| text.strip_prefix("torch."))
            .unwrap_or(text)
            .into(),
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    text.strip_prefix(start)?.strip_suffix(end)
}

/// The items of a tuple's inside. It is `None` if brackets or quotes do not pair up.
fn split_items(text: &str) -> Option<Vec<&str>> {
    let mut items = Vec::new();
    let mut item_start = 0;
    let mut open_brackets = 0_usize;
    let mut open_quote = None;
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        match (open_quote, letter) {
            (Some(_), '\\') => _ = letters.next(),
            (Some(quote), _) if letter == quote => open_quote = None,
            (None, '\'' | '"') => open_quote = Some(letter),
            (None, '(' | '[' | '{' | '<') => open_brackets += 1,
            (None, ')' | ']' | '}' | '>') => open_brackets = open_brackets.checked_sub(1)?,
            (None, ',') if open_brackets == 0 => {
                items.push(text[item_start..at].trim());
                item_start = at + 1;
            }
            _ => {}
        }
    }
    let last = text[item_start..].trim();
    if !last.is_empty() {
        items.push(last);
    }
    (open_brackets == 0 && open_quote.is_none()).then_some(items)
}

/// A string as Python writes it. It is `None` beyond printable ASCII, where that takes tables.
pub fn of_string(text: &str) -> Option<String> {
    if !text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return None;
    }
    let escaped = text.replace('\\', r"\\");
    if text.contains('\'') && !text.contains('"') {
        return Some(format!("\"{escaped}\""));
    }
    Some(format!("'{}'", escaped.replace('\'', r"\'")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_become_plain_values() {
        let code = r#"<code object <lambda> at 0x7f, file "a,b.py", line 3>"#;
        let cases = [
            (
                "(torch.int8, torch.Size([4, 2]), (2, 1), frozenset())",
                json!(["int8", [4, 2], [2, 1]]),
            ),
            (
                "(torch.int8, torch.Size([]), (), frozenset({0, 1}))",
                json!(["int8", [], [], "frozenset({0, 1})"]),
            ),
            (
                "(<class 'list'>, (<class 'int'>,), None, False, -3)",
                json!(["list", ["int"], null, false, -3]),
            ),
            (r#"('a, b', "it's)")"#, json!(["a, b", r#""it's)""#])),
            (r"(K(bits=b'\',('), 1)", json!([r"K(bits=b'\',(')", 1])),
            (&format!("({code}, 2)"), json!([code, 2])),
            ("(1, 2), (3, 4)", json!("(1, 2), (3, 4)")),
            ("(a -> b, 2)", json!("(a -> b, 2)")),
        ];
        for (text, expected) in cases {
            assert_eq!(to_json(text), expected, "{text}");
        }
    }

    #[test]
    fn deep_nesting_stays_text() {
        let deep = format!("{}{}", "(".repeat(10_000), ")".repeat(10_000));
        assert_eq!(to_json(&deep).to_string().matches('[').count(), MOST_LEVELS);
    }

    #[test]
    fn strings_are_quoted_as_python_does() {
        assert_eq!(of_string(r"a\b").unwrap(), r"'a\\b'");
        assert_eq!(of_string("['x']").unwrap(), r#""['x']""#);
        assert_eq!(of_string(r#"'""#).unwrap(), r#"'\'"'"#);
        assert_eq!(of_string("é"), None);
    }
}
