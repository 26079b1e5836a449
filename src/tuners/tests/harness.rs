//! Imports and exports in memory, and checks what must hold for any input.
//!
//! The fuzz targets use this file too, so it uses nothing else that only tests have.

use std::{io::Read, ops::ControlFlow, slice, sync::Arc};

use itertools::Itertools;

use crate::{
    model::{Key, Record, RecordId, Rules, Setup},
    tuners::{
        self, Entry, Event, Exporter, FormatRef, Hints, LineReader, Output, Summary, WriteOptions,
        layout,
    },
};

/// How many of a file's setups [`check_round_trips`] exports in every format.
const CHECKED_SETUPS: usize = 4;

/// All that reading one file gave.
#[derive(Debug, Default)]
pub struct Imported {
    pub entries: Vec<Entry>,
    /// The shapes that await tuning.
    pub untuned: Vec<Arc<Setup>>,
    /// Each refusal's line and reason.
    pub refused: Vec<(u64, String)>,
    pub warnings: Vec<String>,
    pub unrecognized: Option<String>,
}

impl Imported {
    pub fn ids(&self) -> Vec<RecordId> {
        self.entries
            .iter()
            .map(|entry| entry.measurement.id)
            .collect()
    }

    pub fn records(&self) -> Vec<Record> {
        self.entries.iter().map(as_stored).collect()
    }

    pub fn first(&self) -> Record {
        as_stored(&self.entries[0])
    }
}

pub fn import(data: impl Read, hints: &Hints) -> Imported {
    import_pair("", data, hints)
}

pub fn import_pair(companion: &str, mut data: impl Read, hints: &Hints) -> Imported {
    let mut imported = Imported::default();
    let mut sink = |event| {
        match event {
            Event::Record(entry) => imported.entries.push(entry),
            Event::Untuned { setup, .. } => imported.untuned.push(setup),
            Event::Refused { line, reason } => imported.refused.push((line, reason)),
            // `hints` gives a workload to every file, also to those that name their own.
            Event::Warning(warning) if warning.starts_with("--workload") => {}
            Event::Warning(warning) => imported.warnings.push(warning),
            Event::Unrecognized(reason) => imported.unrecognized = Some(reason),
        }
        ControlFlow::Continue(())
    };
    tuners::read(&mut companion.as_bytes(), &mut data, hints, &mut sink).unwrap();
    imported
}

/// Hints that supply whatever a file of that name may lack.
pub fn hints(file_name: &str) -> Hints {
    Hints {
        file_name: file_name.into(),
        has_label: true,
        key: Key::parse(r#"["kernel", 8]"#).ok(),
        ..Hints::default()
    }
}

pub fn format(name: &str) -> FormatRef {
    tuners::format_named(name).unwrap()
}

/// The entry as the store would give it back.
pub fn as_stored(entry: &Entry) -> Record {
    let measurement = entry.measurement.clone();
    let device = entry.label.as_ref().or(measurement.setup.own_device());
    Record {
        turn: 0,
        seq: 0,
        id: measurement.id,
        config_id: measurement.config_id,
        device: device.cloned(),
        setup: measurement.setup,
        trial: measurement.trial,
        source: entry.source.clone().unwrap_or_default(),
        line: entry.line,
    }
}

/// All that one export wrote.
#[derive(Debug)]
pub struct Exported {
    pub data: String,
    pub companion: String,
    pub summary: Summary,
}

impl Exported {
    pub fn read_back(&self) -> Imported {
        let hints = hints(&self.summary.file_name);
        let header = self.summary.side_files.first().map(|file| &file.text);
        let companion = header.unwrap_or(&self.companion);
        import_pair(companion, self.data.as_bytes(), &hints)
    }
}

/// Exports records that the format can hold, and leaves their targets as they are.
pub fn export(format_name: &str, records: &[Record]) -> Exported {
    let exporter = Exporter::with_options(format(format_name), &usual_options());
    try_export(exporter, records).unwrap()
}

fn usual_options() -> WriteOptions {
    Exporter::usual_options(Rules::default())
}

pub fn try_export(mut exporter: Exporter, records: &[Record]) -> Result<Exported, String> {
    let mut out = Output::default();
    for record in records {
        let context = exporter
            .needs_context(record)
            .and(record.setup.context.as_ref());
        let context_text = context.and_then(|context| context.text.as_deref());
        exporter.push(record, context_text, &mut out)?;
    }
    let summary = exporter.finish(&mut out)?;
    Ok(Exported {
        data: String::from_utf8(out.data).unwrap(),
        companion: String::from_utf8(out.companion).unwrap(),
        summary,
    })
}

/// Checks what holds for whatever was read, however damaged its file was.
pub fn check_round_trips(imported: &Imported) {
    let records = imported.records();
    let again = export("tunedb", &records).read_back();
    assert_eq!(again.refused, []);
    assert_eq!(again.ids(), imported.ids());

    check_untuned(&imported.untuned);

    let is_from_a_tuner = imported.entries.iter().all(|entry| entry.source.is_none());
    let of_each_setup = records.iter().unique_by(|record| record.setup.digest());
    for record in of_each_setup.take(CHECKED_SETUPS) {
        check_no_export_panics(record);
        if is_from_a_tuner {
            check_own_format(record);
            check_folder(record);
        }
    }
}

/// A shape that was read can be written as a list, which reads back with nothing refused.
fn check_untuned(shapes: &[Arc<Setup>]) {
    for setup in shapes.iter().take(CHECKED_SETUPS) {
        let write = tuners::named(&setup.workload.tuner).untuned_writer();
        for list in write.unwrap()(&[&setup.workload]).unwrap().lists {
            let again = import(list.text().as_bytes(), &hints(&list.file_name));
            assert_eq!(again.refused, [], "{}", list.text());
            assert_eq!(again.untuned.len(), 1, "{}", list.text());
        }
    }
}

fn check_no_export_panics(record: &Record) {
    for (format, drop_old_options) in tuners::formats().cartesian_product([false, true]) {
        let options = WriteOptions {
            drop_old_options,
            ..usual_options()
        };
        let exporter = Exporter::with_options(format, &options);
        if let Ok(exported) = try_export(exporter, slice::from_ref(record)) {
            exported.read_back();
        }
    }
}

/// A record's text can be read again alone, and an export of it reads back with the same values.
fn check_own_format(record: &Record) {
    let Record { setup, trial, .. } = record;
    let own = format(&setup.format);
    let alone = LineReader::new(Some(own), "").read(&trial.original, setup.context.as_ref());
    assert_eq!(alone.unwrap().measurement.id, record.id);

    let exporter = Exporter::with_options(own, &usual_options());
    let Ok(exported) = try_export(exporter, slice::from_ref(record)) else {
        return;
    };
    let again = exported.read_back();
    assert_eq!(again.refused, [], "{}", exported.data);
    assert_eq!(again.first().config_id, record.config_id);
    assert_eq!(again.first().trial.mean_cost(), trial.mean_cost());
}

/// A file of a folder reads back from its path in every dialect, unless its writer declines it.
fn check_folder(record: &Record) {
    let own = format(&record.setup.format);
    let dialects = own.dialects().iter().copied().map(Some);
    for dialect in dialects.chain([None]).filter(|_| layout::fills_folder(own)) {
        let options = WriteOptions {
            dialect,
            is_in_folder: true,
            ..usual_options()
        };
        if Exporter::file_key(own, record, &options).is_err() {
            continue;
        }
        let exporter = Exporter::with_options(own, &options);
        let exported = try_export(exporter, slice::from_ref(record));
        if let Some(exported) = exported.ok().filter(|file| file.summary.left_out == 0) {
            let again = exported.read_back();
            assert_eq!(again.refused, [], "{dialect:?}: {}", exported.data);
            // Another engine's dialect may lack some of a config's members.
            let has_same_config = again.first().config_id == record.config_id;
            assert!(has_same_config || dialect.is_some(), "{}", exported.data);
        }
    }
}
