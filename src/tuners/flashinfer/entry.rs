//! One entry, and its spelling in each layout.
//!
//! In v1 it is `"key": [runner, tactic, policy, selection]`, where the last two are optional. In v2
//! it is an object, which has no time.

use serde_json::value::RawValue;

use super::{
    context::CacheLayout,
    json::{self, ascii_quoted},
    workload::{self, TUNER},
};
use crate::{
    model::{Record, Status, Trial, Verdict, excerpt},
    text::{
        FormatError,
        lenient_json::{self, Members, Number, parse},
        millis, python_json,
    },
    tuners::writer::original_in,
};

const CANDIDATES_MEMBER: &str = "candidate_keys";
const POLICY_MEMBER: &str = "profiling_policy";
const NAME_DIGITS: usize = 24;

pub struct CacheEntry {
    pub key: String,
    runner: String,
    /// This and the next two are JSON.
    tactic: String,
    /// How it was measured. A tuning pass keeps an entry only if it would measure in the same way.
    policy: Option<String>,
    /// The runners that it was compared with.
    candidates: Option<String>,
    millis: Option<f64>,
    /// What it was read from, on one line.
    text: String,
}

impl CacheEntry {
    pub fn parse(text: &str) -> Result<Self, FormatError> {
        let entry = if text.starts_with('{') {
            lenient_json::retrying(text, Self::of_object)?
        } else {
            lenient_json::retrying(&format!("{{{text}}}"), Self::of_member)?
        };
        if !workload::is_key(&entry.key) {
            return Err(format!("the key {} is not a Python tuple", excerpt(&entry.key)).into());
        }
        Ok(Self {
            text: python_json::one_line(text).into(),
            ..entry
        })
    }

    fn of_member(json: &str) -> Result<Self, FormatError> {
        let outer: Members = parse("entry", json)?;
        let [(key, value)] = &outer.0[..] else {
            return Err("an entry must be one \"key\": [runner, tactic]".into());
        };
        let items: Vec<&RawValue> = parse("entry", value.get())?;
        let [runner, tactic, more @ ..] = &items[..] else {
            return Err("an entry needs a runner and a tactic".into());
        };
        let selection: Members = match more.get(1) {
            Some(object) if object.get().starts_with('{') => parse("entry", object.get())?,
            _ => Members::default(),
        };
        let millis: Option<Number> = selection.parse("time_ms")?;
        Ok(Self {
            key: key.clone(),
            runner: parse("runner", runner.get())?,
            tactic: tactic.get().into(),
            policy: if_list(more.first().copied()),
            candidates: if_list(selection.get(CANDIDATES_MEMBER)),
            millis: millis.map(|number| number.0),
            text: String::new(),
        })
    }

    fn of_object(json: &str) -> Result<Self, FormatError> {
        let members: Members = parse("entry", json)?;
        Self::of_config(members.parse("key")?, &members)
    }

    fn of_config(key: String, members: &Members) -> Result<Self, FormatError> {
        let tactic = members.get("tactic").ok_or("\"tactic\" is missing")?;
        Ok(Self {
            key,
            runner: members.parse("runner")?,
            tactic: tactic.get().into(),
            policy: if_list(members.get(POLICY_MEMBER)),
            candidates: if_list(members.get(CANDIDATES_MEMBER)),
            millis: None,
            text: String::new(),
        })
    }

    pub fn of_record(record: &Record) -> Result<Self, FormatError> {
        if let Some(original) = original_in(TUNER, record) {
            return Self::parse(original);
        }
        Self::of_config(key_of(record)?, &parse("config", &record.trial.config)?)
    }

    /// Whether it names another runner than its key does, so that FlashInfer passes it over.
    pub fn has_other_runner(&self) -> bool {
        workload::runner_in(&self.key).is_some_and(|runner| runner != self.runner)
    }

    /// FlashInfer uses a winner whatever its time, so one with no real time is untimed.
    pub fn into_trial(self) -> Trial {
        let mut trial = Trial {
            config: python_json::object(self.config()),
            costs: self.millis.map(millis::to_seconds).into_iter().collect(),
            original: self.text,
            ..Trial::default()
        };
        if trial.status() == Status::Failed {
            trial.costs.clear();
            trial.verdict = Verdict::Untimed;
        }
        trial
    }

    fn config(&self) -> [(&'static str, String); 2] {
        [
            ("runner", ascii_quoted(&self.runner)),
            ("tactic", self.tactic.clone()),
        ]
    }

    /// The entry in a layout. If that is the one that it came in, it is unchanged.
    pub fn text_in(&self, layout: CacheLayout) -> String {
        match layout {
            CacheLayout::V1 if self.text.starts_with('"') => self.text.clone(),
            CacheLayout::V2 if self.text.starts_with('{') => self.text.clone(),
            CacheLayout::V1 => self.as_member(),
            CacheLayout::V2 => self.as_object(),
        }
    }

    fn as_member(&self) -> String {
        let mut items = vec![ascii_quoted(&self.runner), self.tactic.clone()];
        if let Some(policy) = &self.policy {
            items.push(policy.clone());
            let selection = |keys| python_json::object([(CANDIDATES_MEMBER, keys)]);
            items.extend(self.candidates.as_ref().map(selection));
        }
        format!("{}: {}", ascii_quoted(&self.key), python_json::list(items))
    }

    /// It lacks `key_fields`, so FlashInfer reads it when it is first wanted and not at the start.
    fn as_object(&self) -> String {
        let mut members = Vec::new();
        members.extend(
            self.candidates
                .clone()
                .map(|keys| (CANDIDATES_MEMBER, keys)),
        );
        members.push(("key", ascii_quoted(&self.key)));
        members.extend(self.policy.clone().map(|policy| (POLICY_MEMBER, policy)));
        members.extend(self.config());
        python_json::object(members)
    }
}

pub fn key_of(record: &Record) -> Result<String, FormatError> {
    let key = workload::key_text(&record.setup.workload);
    key.ok_or_else(|| "its key must be FlashInfer's own, as a string".into())
}

/// The name of an entry's file in layout v2, without its ending.
pub fn file_stem(key: &str) -> String {
    json::hash(key)[..NAME_DIGITS].into()
}

pub fn is_file_stem(stem: &str) -> bool {
    stem.len() == NAME_DIGITS && stem.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn if_list(value: Option<&RawValue>) -> Option<String> {
    let json = value?.get();
    json.starts_with('[').then(|| json.into())
}
