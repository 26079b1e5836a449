//! A tuner's own name for a workload. Keys compare by value, however they are spelt.

use serde_json::value::RawValue;

use super::{
    Digest, Invalid, id_rules,
    json::{self, Bools, StringTracker},
    limits::KEY_BYTES,
};

/// A hash of a key in its plain spelling, with its nesting removed.
///
/// It needs no tuner, and finds every workload that the key could mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LookupHash(pub u64);

/// A tuner's key: JSON that compares by value, with `true` equal to `1` as in Python.
#[derive(Debug, Clone)]
pub struct Key {
    text: String,
    canonical: String,
}

impl Key {
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        Invalid::check_limit("key", text.len(), KEY_BYTES, "bytes")?;
        let canonical = json::canonical(text, Bools::AsNumbers)
            .map_err(|error| Invalid::new("key", format!("is not valid JSON: {error}")))?;
        Ok(Self {
            text: text.into(),
            canonical,
        })
    }

    /// The key as JSON text, as it was written.
    pub fn json(&self) -> &str {
        &self.text
    }

    pub fn lookup_hash(&self) -> LookupHash {
        let unquoted = self.array_in_string();
        let text = unquoted.as_deref().unwrap_or(&self.canonical);
        let plain = id_rules::plain_spelling(text);
        let flat = flattened(plain.as_deref().unwrap_or(text));
        LookupHash(Digest::new("lookup/1").field(flat).finish_u64())
    }

    pub fn canonical(&self) -> &str {
        &self.canonical
    }

    /// The key itself if it is a string, or else its first item if that is one.
    pub(super) fn leading_string(&self) -> Option<String> {
        let items: Vec<&RawValue> = serde_json::from_str(&self.canonical).unwrap_or_default();
        let leading = items.first().map_or(self.canonical(), |item| item.get());
        serde_json::from_str(leading).ok()
    }

    /// The canonical spelling of the array inside a key that is a string.
    ///
    /// Some tuners hand out their keys as strings that hold JSON, and callers pass those on.
    fn array_in_string(&self) -> Option<String> {
        if !self.canonical.starts_with("\"[") {
            return None;
        }
        let inner: String = serde_json::from_str(&self.canonical).ok()?;
        json::canonical(&inner, Bools::AsNumbers).ok()
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.canonical == other.canonical
    }
}

/// Drops the brackets of all arrays, and leaves one comma after each of their items.
fn flattened(canonical: &str) -> Vec<u8> {
    let mut strings = StringTracker::default();
    let mut flat = Vec::with_capacity(canonical.len());
    for byte in canonical.bytes() {
        let in_string = strings.advance(byte);
        if in_string || !matches!(byte, b'[' | b']' | b',') {
            flat.push(byte);
        } else if flat.last().is_some_and(|last| *last != b',') {
            flat.push(b',');
        }
    }
    flat
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookup_ignores_nesting_but_not_boundaries() {
        let hash = |key| Key::parse(key).unwrap().lookup_hash();
        assert_eq!(
            hash(r#"["h", [4, 32], [], [[4], 32]]"#),
            hash(r#"["h", 4, 32, 4, 32]"#)
        );
        assert_eq!(hash(r#""[\"h\", [4, 32]]""#), hash(r#"["h", 4, 32]"#));
        assert_ne!(hash(r#"["h", 4, 32]"#), hash(r#"["h", 43, 2]"#));
        assert_ne!(hash(r#"["h[", 4]"#), hash(r#"["h]", 4]"#));
    }

    #[test]
    fn the_lookup_hash_is_frozen() {
        let key = Key::parse(r#"["h[\"", [4, 32]]"#).unwrap();
        assert_eq!(key.lookup_hash(), LookupHash(0x2833_2eff_cf38_7593));
    }
}
