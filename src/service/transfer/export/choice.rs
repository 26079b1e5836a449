//! Decides which records an export writes, and what the user should know about that choice.

use super::{
    adoption::Adoption,
    answers, devices, files,
    pages::Pages,
    scope::{Scope, named_device},
    winners,
};
use crate::{
    model::{Filter, Invalid, RunSet},
    service::{Error, Policy, Rank, Result},
    store::Selection,
    tuners::FormatRef,
};

pub struct Choice {
    pub pages: Pages,
    /// How to make the records into one device's, if they are answers about it.
    pub adoption: Option<Adoption>,
    /// The numbers of the records that are another device's.
    pub borrowed: RunSet,
    pub warnings: Vec<String>,
}

/// How an export of winners picks them.
#[derive(Clone, Copy)]
pub struct BestOptions {
    pub policy: Policy,
    pub rank: Rank,
}

impl Scope<'_> {
    pub async fn choose(&self, format: FormatRef, best: Option<BestOptions>) -> Result<Choice> {
        // A format of any tuner holds records whole, for another database to import.
        let is_for_database = format.tuner().is_none();
        let Some(best) = best else {
            return self.entries(is_for_database).await;
        };
        let has_target = self.filter.target.is_some();
        match best.policy {
            Policy::Closest if !has_target && named_device(self.filter).is_none() => {
                let cause = "closest needs the device or the target that the file is for";
                Err(Invalid::new("policy", cause).into())
            }
            Policy::Closest => self.answers(best, !is_for_database).await,
            Policy::Tvm if has_target => self.answers(best, false).await,
            Policy::Own | Policy::Tvm => self.winners(best).await,
        }
    }

    /// For a choice that has turned out empty. A device that no record has is an error.
    pub async fn check_device(&self) -> Result<()> {
        match self.unknown_device().await? {
            Some(cause) => Err(Error::NotFound(format!("device: {cause}"))),
            None => Ok(()),
        }
    }

    /// A database that imports the file goes by its order, so `goes_by_turn` keeps its winners.
    async fn entries(&self, goes_by_turn: bool) -> Result<Choice> {
        let entries = self.chosen_entries().await?;
        let pages = match &entries.order {
            Some(order) => Pages::listed(entries.selection, order),
            None => Pages::scan(entries.selection, goes_by_turn),
        };
        Ok(Choice {
            pages,
            adoption: None,
            borrowed: RunSet::default(),
            warnings: entries.warnings,
        })
    }

    async fn winners(&self, options: BestOptions) -> Result<Choice> {
        let BestOptions { policy, rank } = options;
        let entries = self.chosen_entries().await?;
        let mut warnings = entries.warnings;
        let winning = if policy == Policy::Tvm {
            winners::like_tvm(self.store, &entries.selection, rank).await?
        } else {
            winners::own(self, &entries.selection, rank).await?
        };
        warnings.extend(winning.warnings);
        Ok(Choice {
            pages: Pages::listed(Selection::everything(self.revision), &winning.records),
            adoption: None,
            borrowed: RunSet::default(),
            warnings,
        })
    }

    async fn answers(&self, options: BestOptions, adopts: bool) -> Result<Choice> {
        let answers = answers::ask(self, options.policy, options.rank).await?;
        let mut warnings = answers.warnings();
        // A new device has no records yet, but so has a mistyped one.
        warnings.extend(self.unknown_device().await?);
        let everything = self.store.select(Filter::default(), self.revision).await?;
        let pages = Pages::listed(everything, &answers.records());
        let borrowed = answers.borrowed();
        let adoption = answers.adoption;
        Ok(Choice {
            pages,
            borrowed,
            adoption: adopts
                .then(|| adoption.asked_for(named_device(self.filter), &self.filter.toolchain)),
            warnings,
        })
    }

    pub async fn chosen_entries(&self) -> Result<files::Entries> {
        let selection = self
            .store
            .select(self.filter.clone(), self.revision)
            .await?;
        files::entries_of(self.store, selection).await
    }

    async fn unknown_device(&self) -> Result<Option<String>> {
        match named_device(self.filter) {
            Some(device) => devices::unknown(self.store, device, self.revision).await,
            None => Ok(None),
        }
    }
}
