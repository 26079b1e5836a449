//! Reads and exports in memory, and states what must hold for any input. The fuzz targets use this file too.

use std::{collections::HashSet, ops::ControlFlow};

use crate::{
    model::{Key, Record, RecordId},
    tuners::{
        Entry, Event, Exporter, Hints, LineReader, Output, Summary, format_named, formats, read,
    },
};

#[derive(Debug, Default)]
pub struct Outcome {
    pub entries: Vec<Entry>,
    pub refused: Vec<(u64, String)>,
    pub warnings: Vec<String>,
    pub unrecognized: Option<String>,
}

impl Outcome {
    pub fn of(mut companion: &[u8], mut data: impl std::io::Read, hints: &Hints) -> Self {
        let mut outcome = Self::default();
        let mut sink = |event| {
            match event {
                Event::Record(entry) => outcome.entries.push(entry),
                Event::Refused { line, reason } => outcome.refused.push((line, reason)),
                Event::Warning(warning) => outcome.warnings.push(warning),
                Event::Unrecognized(reason) => outcome.unrecognized = Some(reason),
            }
            ControlFlow::Continue(())
        };
        read(&mut companion, &mut data, hints, &mut sink).unwrap();
        outcome
    }

    pub fn ids(&self) -> Vec<RecordId> {
        self.entries
            .iter()
            .map(|entry| entry.measurement.id)
            .collect()
    }

    pub fn records(&self) -> Vec<Record> {
        self.entries.iter().map(stored).collect()
    }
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

/// The entry as the store would give it back.
pub fn stored(entry: &Entry) -> Record {
    let measurement = entry.measurement.clone();
    Record {
        seq: 0,
        id: measurement.id,
        config_id: measurement.config_id,
        device: entry
            .label
            .clone()
            .or_else(|| measurement.setup.own_device().cloned()),
        setup: measurement.setup,
        trial: measurement.trial,
        source: entry.source.clone().unwrap_or_default(),
        line: entry.line,
    }
}

pub fn export(
    format: &str,
    drop_old_options: bool,
    records: &[Record],
) -> Result<(Output, Summary), String> {
    let (mut exporter, mut out) = (
        Exporter::new(format_named(format).unwrap(), drop_old_options),
        Output::default(),
    );
    for record in records {
        let context = exporter
            .needs_context(record)
            .and(record.setup.context.as_ref());
        exporter.push(
            record,
            context.and_then(|context| context.text.as_deref()),
            &mut out,
        )?;
    }
    let summary = exporter.finish(&mut out)?;
    Ok((out, summary))
}

pub fn read_back((out, summary): &(Output, Summary)) -> Outcome {
    Outcome::of(&out.companion, &out.data[..], &hints(&summary.file_name))
}

/// What holds for whatever was read, however damaged the file: each record's text can be read again alone, and an
/// export of it, as `tunedb` or in its own format, reads back as the same record.
pub fn check_round_trips(outcome: &Outcome) {
    let records = outcome.records();
    let whole = export("tunedb", false, &records).unwrap();
    let again = read_back(&whole);
    assert_eq!((again.ids(), again.refused), (outcome.ids(), Vec::new()));

    let mut seen = HashSet::new();
    for record in records
        .iter()
        .filter(|record| seen.insert(record.setup.digest()))
        .take(4)
    {
        let Ok(own) = format_named(&record.setup.format) else {
            continue;
        };
        let (setup, trial) = (&record.setup, &record.trial);
        let is_native = outcome.entries.iter().all(|entry| entry.source.is_none());
        if is_native {
            let alone =
                LineReader::new(Some(own), "").read(&trial.original, setup.context.as_ref());
            assert_eq!(alone.unwrap().measurement.id, record.id);
        }
        for (format, drop_old_options) in
            formats().flat_map(|format| [(format, false), (format, true)])
        {
            let Ok(exported) = export(
                format.name(),
                drop_old_options,
                std::slice::from_ref(record),
            ) else {
                continue;
            };
            let again = read_back(&exported);
            if is_native && format == own && !drop_old_options {
                assert_eq!(
                    again.refused,
                    [],
                    "{}",
                    String::from_utf8_lossy(&exported.0.data)
                );
                assert_eq!(again.entries[0].measurement.config_id, record.config_id);
                assert_eq!(
                    again.entries[0].measurement.trial.mean_cost(),
                    trial.mean_cost()
                );
            }
        }
    }
}
