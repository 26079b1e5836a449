//! An export of one file, whose bytes are sent as they are written.

use super::{
    ExportChunk,
    adoption::Adoption,
    choice::BestOptions,
    loader::Loader,
    mixing::Mixing,
    scope::{Scope, Writing},
    unsent::Unsent,
};
use crate::{
    model::{
        Record,
        memory::{KEPT, Share},
    },
    service::Result,
    store::Store,
    tuners::{Exporter, FormatRef, Summary},
};

pub struct FileExport {
    store: Store,
    format: FormatRef,
    records: Loader,
    adoption: Option<Adoption>,
    /// `None` if the format shows everything about each record.
    mixing: Option<Mixing>,
    /// It is `None` once the whole file has been written.
    exporter: Option<Exporter>,
    /// How many records the exporter has been given. It may leave some out.
    pushed: u64,
    unsent: Unsent,
    /// For `records`, `mixing` and `exporter`.
    memory: Share,
    /// About the choice of records.
    warnings: Vec<String>,
    /// It is set when the exporter finishes, and leaves with the last chunk.
    summary: Option<Summary>,
}

impl FileExport {
    pub async fn start(
        scope: &Scope<'_>,
        writing: Writing,
        best: Option<BestOptions>,
    ) -> Result<Self> {
        let format = writing.format;
        let choice = scope.choose(format, best).await?;
        let mut records = Loader::new(choice.pages);
        let mut warnings = choice.warnings;
        // The first page is read before any byte is sent, so a refusal leaves the caller's file.
        if !records.has_more(scope.store).await? {
            scope.check_device().await?;
            warnings.push("no record was chosen, so the file is empty".into());
        }

        // A file that was made for one machine holds one record of each workload, and mixes none.
        let may_mix = format.tuner().is_some() && !writing.options.is_for_one_machine;
        Ok(Self {
            store: scope.store.clone(),
            format,
            records,
            adoption: choice.adoption,
            exporter: Some(writing.exporter()),
            mixing: may_mix.then(|| Mixing::new(format, writing.options.rules)),
            pushed: 0,
            unsent: Unsent::default(),
            memory: KEPT.share(),
            warnings,
            summary: None,
        })
    }

    /// Even an empty file has one.
    pub async fn next_chunk(&mut self) -> Result<Option<ExportChunk>> {
        self.fill_output().await?;
        if self.exporter.is_none() && self.summary.is_none() {
            return Ok(None);
        }

        let (data, companion) = self.unsent.take_chunk()?;
        let mut end = None;
        if self.unsent.is_empty()
            && let Some(summary) = self.summary.take()
        {
            end = Some((self.pushed - summary.left_out, summary));
        }
        Ok(Some(ExportChunk {
            data,
            companion,
            folder_part: None,
            end,
        }))
    }

    /// Writes until there is enough to send, or the file is finished.
    async fn fill_output(&mut self) -> Result<()> {
        while self.exporter.is_some() && !self.unsent.has_enough_to_send() {
            let mixing_bytes = self.mixing.as_ref().map_or(0, Mixing::bytes);
            let held_bytes = self.exporter.as_ref().map_or(0, Exporter::held_bytes);
            self.memory
                .resize(self.records.bytes() + mixing_bytes + held_bytes)?;
            match self.records.next(&self.store).await? {
                Some(record) => self.write(record).await?,
                None => self.finish_file()?,
            }
        }
        Ok(())
    }

    async fn write(&mut self, mut record: Record) -> Result<()> {
        let Some(exporter) = &mut self.exporter else {
            return Ok(());
        };
        if let Some(adoption) = &self.adoption {
            adoption.adopt(&mut record, self.format)?;
        }
        if let Some(mixing) = &mut self.mixing {
            mixing.note(&record);
        }
        self.pushed += 1;
        self.unsent.push(&self.store, exporter, &record).await
    }

    fn finish_file(&mut self) -> Result<()> {
        if let Some(exporter) = self.exporter.take() {
            let mut summary = self.unsent.finish(exporter)?;
            summary.warnings.append(&mut self.warnings);
            summary
                .warnings
                .extend(self.mixing.iter().flat_map(Mixing::warnings));
            self.summary = Some(summary);
        }
        Ok(())
    }
}
