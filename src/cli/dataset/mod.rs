//! `tunedb dataset`: writes training rows to a file, whole or not at all.
//!
//! Rows are written as they arrive, so a dataset need not fit in memory.

mod csv;
mod npz;
mod rows;
mod svmlight;

use std::{
    io::{self, BufWriter},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use indicatif::ProgressBar;
use serde_json::json;
use tonic::Streaming;

use self::{csv::CsvWriter, npz::NpzWriter, svmlight::SvmlightWriter};
use super::{
    Backend, Exit,
    args::At,
    atomic::{AtomicFile, cannot_write},
    filters::Filters,
    json,
    output::{self, count},
    spelling,
};
use crate::{
    text::words::enum_word,
    wire::pb::{self, stream_dataset_response::Part},
};

/// The spinner turns by itself, because the server reads every record before it sends a row.
const SPINNER_TICK: Duration = Duration::from_millis(200);

/// Write records as training rows for a cost model
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb dataset -o conv.npz --name conv2d --device jetson-nano
  tunedb dataset -o conv.npz --sparse --dtype f64 --order shuffled --seed 7
  tunedb dataset -o conv.svm --workload 3fa9 --at release-1")]
pub struct Args {
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The file's format [default: by its extension: .npz, .csv, or .svm, .svmlight, .libsvm]
    #[arg(long, ignore_case = true)]
    format: Option<DatasetFormat>,
    /// The order of rows; for a seed it is scikit-learn's
    #[arg(long, ignore_case = true, default_value = "stored")]
    order: OrderFlag,
    /// The seed of the shuffle or the draws
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u32,
    /// How many rows; past the end the order starts again [default: as many as there are]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    rows: Option<u64>,
    /// Write an .npz as SciPy's CSR members instead of X
    #[arg(long)]
    sparse: bool,
    /// The type of features, labels and weights
    #[arg(long, ignore_case = true, default_value = "f32")]
    dtype: DtypeFlag,
    /// What y is [default: throughput if that is the tuner's own label and FLOP is known, else
    /// relative]
    #[arg(long, ignore_case = true)]
    label: Option<LabelFlag>,
    /// Weigh rows so that every workload and device counts the same
    #[arg(long)]
    balance_groups: bool,
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, ValueEnum)]
enum DatasetFormat {
    Npz,
    #[value(alias = "svm", alias = "libsvm")]
    Svmlight,
    Csv,
}

#[derive(Clone, Copy, ValueEnum)]
enum OrderFlag {
    Stored = pb::RowOrder::Stored as isize,
    Shuffled = pb::RowOrder::Shuffled as isize,
    Random = pb::RowOrder::Random as isize,
}

#[derive(Clone, Copy, ValueEnum)]
enum DtypeFlag {
    #[value(alias = "float32")]
    F32 = pb::DataType::Float as isize,
    #[value(alias = "float64")]
    F64 = pb::DataType::Double as isize,
}

#[derive(Clone, Copy, ValueEnum)]
enum LabelFlag {
    Throughput = pb::Label::Throughput as isize,
    Relative = pb::Label::Relative as isize,
}

type BufferedFile<'a> = BufWriter<&'a mut AtomicFile>;

/// Writes a dataset in one file format.
trait DatasetWriter {
    fn write(&mut self, batch: &pb::DatasetRows) -> Result<()>;

    /// Writes whatever follows the rows, and flushes the file.
    fn finish(self: Box<Self>, groups: &[pb::DatasetGroup]) -> Result<()>;
}

impl DatasetFormat {
    fn by_extension(path: &Path) -> Result<Self> {
        let extension = path.extension().and_then(|extension| extension.to_str());
        let ignore_case = true;
        match Self::from_str(extension.unwrap_or_default(), ignore_case) {
            Ok(format) => Ok(format),
            Err(_) => bail!(
                "{} does not end in .npz, .csv or .svm; give --format",
                path.display()
            ),
        }
    }

    fn writer<'a>(
        self,
        file: &'a mut AtomicFile,
        header: &'a pb::DatasetHeader,
    ) -> Result<Box<dyn DatasetWriter + 'a>> {
        let file = BufWriter::new(file);
        Ok(match self {
            Self::Npz => Box::new(NpzWriter::new(file, header)?),
            Self::Svmlight => Box::new(SvmlightWriter::new(file, header)),
            Self::Csv => Box::new(CsvWriter::new(file, header)?),
        })
    }
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> Result<Exit> {
    let path = args.output.as_path();
    let format = match args.format {
        Some(format) => format,
        None => DatasetFormat::by_extension(path)?,
    };
    let client = backend.connect().await?;
    let request = pb::StreamDatasetRequest {
        filter: Some(spelling::completed(&client, args.filters).await?),
        at: args.at.revision,
        order: args.order as i32,
        seed: args.seed,
        rows: args.rows.unwrap_or(0),
        steps: Vec::new(),
        sparse: args.sparse,
        dtype: args.dtype as i32,
        label: args
            .label
            .map_or(pb::Label::Unspecified.into(), |label| label as i32),
        balance_groups: args.balance_groups,
    };
    let mut file = AtomicFile::create(path)?;
    let spinner = output::progress(None);
    spinner.enable_steady_tick(SPINNER_TICK);

    let mut stream = client
        .learning()
        .stream_dataset(request)
        .await?
        .into_inner();
    let first_part = stream.message().await?.and_then(|message| message.part);
    let Some(Part::Header(header)) = first_part else {
        bail!("the server sent no header");
    };
    let mut writer = format.writer(&mut file, &header)?;
    let groups = write_rows(stream, &header, writer.as_mut(), path, &spinner).await?;
    writer.finish(&groups).with_context(|| cannot_write(path))?;
    file.commit()?;
    drop(spinner);

    report(path, &header, groups.len() as u64, as_json)?;
    Ok(Exit::Done)
}

/// Writes exactly as many rows as the header promised, and gives the groups that came with them.
async fn write_rows(
    mut stream: Streaming<pb::StreamDatasetResponse>,
    header: &pb::DatasetHeader,
    writer: &mut dyn DatasetWriter,
    path: &Path,
    spinner: &ProgressBar,
) -> Result<Vec<pb::DatasetGroup>> {
    let mut groups = Vec::new();
    let mut written = 0;
    while let Some(message) = stream.message().await? {
        match message.part {
            Some(Part::Groups(page)) => groups.extend(page.groups),
            Some(Part::Rows(batch)) => {
                rows::check_float_type(header, &batch)?;
                writer.write(&batch).with_context(|| cannot_write(path))?;
                written += u64::from(batch.count);
                spinner.inc(batch.values.len() as u64);
            }
            Some(Part::Header(_)) | None => {}
        }
    }
    ensure!(
        written == header.rows,
        "the stream ended after {written} of {} rows",
        header.rows
    );
    Ok(groups)
}

fn report(path: &Path, header: &pb::DatasetHeader, groups: u64, as_json: bool) -> io::Result<()> {
    let features = header.feature_names.len() as u64;
    let label = enum_word(header.label().as_str_name());
    if as_json {
        return json::print(&json!({
            "path": path.to_string_lossy(),
            "rows": header.rows,
            "features": features,
            "feature_names": header.feature_names,
            "groups": groups,
            "label": label,
            "skipped": header.skipped,
            "revision": header.revision,
        }));
    }
    output::note(format_args!(
        "wrote {}: {}, {}, {}, {} labels, revision {}",
        path.display(),
        count(header.rows, "row"),
        count(features, "feature"),
        count(groups, "group"),
        label.unwrap_or_default(),
        header.revision()
    ));
    if header.skipped > 0 {
        let skipped = count(header.skipped, "record");
        output::note(format_args!(
            "left out {skipped} with no time or no features"
        ));
    }
    Ok(())
}
