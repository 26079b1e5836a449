//! Removes the target options that later TVMs refuse, and leaves the rest of a target as it was written.

use serde_json::Value;

use crate::model::Target;

/// The target without those options, if it has any.
pub fn dropped(target: &str) -> Option<String> {
    if !Target::OLD_OPTIONS.iter().any(|name| target.contains(name)) {
        return None;
    }
    let Ok(Value::Object(mut members)) = serde_json::from_str(target) else {
        return from_words(target);
    };
    let mut changed = Target::OLD_OPTIONS
        .iter()
        .filter_map(|name| members.remove(*name))
        .count()
        > 0;
    if let Some(host) = members.get_mut("host") {
        let cleaned = match &*host {
            Value::String(text) => dropped(text).map(Value::String),
            object => {
                dropped(&object.to_string()).and_then(|text| serde_json::from_str(&text).ok())
            }
        };
        changed |= cleaned.map(|cleaned| *host = cleaned).is_some();
    }
    changed.then(|| Value::Object(members).to_string())
}

fn from_words(target: &str) -> Option<String> {
    let mut out = String::new();
    let mut words = target.split(' ').peekable();
    out.extend(words.next());
    while let Some(word) = words.next() {
        // A quote after it closes a nested host target, and has to stay.
        let name = word
            .trim_start_matches('-')
            .split(['=', '\''])
            .next()
            .unwrap_or_default();
        if !word.starts_with('-') || !Target::OLD_OPTIONS.contains(&name) {
            out.extend([" ", word]);
            continue;
        }
        let takes_next =
            |next: &&str| word.ends_with(name) && !next.is_empty() && !next.starts_with('-');
        if words
            .next_if(takes_next)
            .unwrap_or(word)
            .matches('\'')
            .count()
            % 2
            == 1
        {
            out.push('\'');
        }
    }
    (out != target).then_some(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_old_options_go() {
        for (old, new) in [
            (
                "llvm -keys=cpu -link-params=0 -mcpu=znver3 ",
                "llvm -keys=cpu -mcpu=znver3 ",
            ),
            (
                "c --system-lib -runtime c -model=runtime",
                "c -model=runtime",
            ),
            (
                "cuda -host='llvm -link-params=0' -arch=sm_80",
                "cuda -host='llvm' -arch=sm_80",
            ),
            (
                r#"{"host":{"kind":"llvm","link-params":false},"kind":"cuda"}"#,
                r#"{"host":{"kind":"llvm"},"kind":"cuda"}"#,
            ),
        ] {
            assert_eq!(dropped(old).as_deref(), Some(new));
            assert_eq!(dropped(new), None);
        }
    }
}
