//! Which config a record measured. Two spellings of one config have the same id.

use super::{Digest, Invalid, id_rules, json, limits::RECORD_BYTES};

/// Equal for configs of one tuner that have the same knobs by value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConfigId(pub u64);

impl ConfigId {
    pub fn of(tuner: &str, config_json: &str) -> Result<Self, Invalid> {
        let config = canonical(tuner, config_json)?;
        Ok(Self::of_canonical(tuner, &config))
    }

    pub(super) fn of_canonical(tuner: &str, config: &str) -> Self {
        let knobs = id_rules::knobs_member(tuner)
            .and_then(|name| json::member(config, name))
            .unwrap_or(config);
        Self(Digest::new("config/1").field(knobs).finish_u64())
    }
}

/// Checks a config, and gives the spelling of it that ids hash.
pub(super) fn canonical(tuner: &str, config_json: &str) -> Result<String, Invalid> {
    Invalid::check_limit("config_json", config_json.len(), RECORD_BYTES, "bytes")?;
    if config_json.is_empty() {
        return Err(Invalid::new("config_json", "is required"));
    }
    json::canonical(config_json, id_rules::config_bools(tuner))
        .map_err(|error| Invalid::new("config_json", format!("is not valid JSON: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_autotvm_config_is_its_knobs() {
        let id = |text| ConfigId::of("autotvm", text).unwrap();
        let logged = id(r#"{"index": 3, "code_hash": null, "entity": [["unroll", "ot", true]]}"#);
        assert_eq!(logged, id(r#"{"entity":[["unroll","ot",true]],"index":9}"#));
        assert_eq!(logged, id(r#"[["unroll","ot",true]]"#));
        assert_ne!(logged, id(r#"[["unroll","ot",1]]"#));
    }
}
