//! Answers a call for suggestions. An empty list always comes with the reason for it.

use std::{collections::HashMap, sync::Arc};

use tokio::task::spawn_blocking;

use super::{
    Learning,
    asker::Asker,
    donors::{EvidenceReader, OperatorSeries},
    subject::Subject,
};
use crate::{
    learning::suggest::{Evidence, Suggestion, suggest},
    model::{Device, Machine, Revision, Rules, Target, Workload, excerpt},
    service::{At, Error, Result},
    tuners,
};

pub struct SuggestQuery {
    pub subject: Subject,
    /// Empty if it was left out.
    pub target: Arc<Target>,
    pub label: Option<Device>,
    /// Empty if it was left out.
    pub toolchain: String,
    /// Empty if it was left out.
    pub code: String,
    /// The most suggestions to give.
    pub count: usize,
}

#[derive(Default)]
pub struct Suggestions {
    /// The workload that was asked for. It is unset if its operator has no records.
    pub workload: Option<Workload>,
    pub list: Vec<Suggestion>,
    /// Why the list is empty, if it is.
    pub reason: String,
    /// How many configs the machine has tried for the workload.
    pub tried: usize,
    pub revision: Revision,
}

impl Learning {
    pub async fn suggest(&self, query: SuggestQuery, at: &At) -> Result<Suggestions> {
        let turn = self.suggesting.clone().acquire_owned().await;
        let turn = turn.map_err(|_| Error::Stopping)?;
        let revision = self.revisions.resolve(at).await?;

        let Some(workload) = query.subject.workload(&self.store).await? else {
            let reason = "no records of this operator are stored".into();
            return Ok(Suggestions::none(reason, revision));
        };
        let rules = self.store.rules(revision).await?;
        let workload = workload.seen_by(&rules);
        let operator = OperatorSeries::read(&self.store, &workload, revision).await?;
        let known = operator.all();
        if known.is_empty() {
            let family = excerpt(&workload.family);
            let reason = format!("no records of {family} are stored, at any shape");
            return Ok(Suggestions::none(reason, revision));
        }

        let last_turns = operator.last_turns(&self.store, revision).await?;
        let asker = query
            .asker(&workload, &rules, last_turns)
            .completed(&known)?;
        let asker = asker.with_own_code(&operator.same_shape);
        let reader = EvidenceReader {
            store: &self.store,
            distances: &self.distances,
            asker: &asker,
            rules: &rules,
            revision,
        };
        let evidence = reader.read(&workload, &operator).await?;

        let rank = move || {
            // The turn lasts as long as the evidence is in memory, even if the caller goes away.
            let _turn = turn;
            Suggestions::from_evidence(workload, &evidence, &asker, query.count, revision)
        };
        Ok(spawn_blocking(rank).await?)
    }
}

impl SuggestQuery {
    /// Who asks, as far as the query says.
    fn asker(&self, workload: &Workload, rules: &Rules, last_turns: HashMap<i64, i64>) -> Asker {
        let device = self.target.device_for(self.label.as_ref());
        let machine = Machine {
            target: self.target.seen_by(rules),
            device: device.map(|device| rules.device(device)),
        };
        Asker {
            machine,
            toolchain: self.toolchain.clone(),
            needs_same_toolchain: tuners::named(&workload.tuner).needs().same_toolchain,
            code: self.code.clone(),
            last_turns,
        }
    }
}

impl Suggestions {
    fn none(reason: String, revision: Revision) -> Self {
        Self {
            reason,
            revision,
            ..Self::default()
        }
    }

    fn from_evidence(
        workload: Workload,
        evidence: &Evidence,
        asker: &Asker,
        count: usize,
        revision: Revision,
    ) -> Self {
        let tuner = tuners::named(&workload.tuner);
        let list = suggest(&workload, evidence, tuner.knobs(), tuner.splits(), count);
        let reason = if list.is_empty() {
            why_none(evidence, asker)
        } else {
            ""
        };
        Self {
            workload: Some(workload),
            list,
            reason: reason.into(),
            tried: evidence.tried.len(),
            revision,
        }
    }
}

fn why_none(evidence: &Evidence, asker: &Asker) -> &'static str {
    let donors = [&evidence.machines, &evidence.shapes, &evidence.other_hashes];
    if donors.iter().any(|donors| !donors.is_empty()) {
        "every config that could be lent has been tried here, or is banned or empty"
    } else if !evidence.barred.is_empty() {
        "no other device or shape has a config that works and is not banned"
    } else if asker.needs_same_toolchain {
        "no other device or shape has a working config under this toolchain"
    } else {
        "no other device or shape has a working config for a target of this kind and family"
    }
}
