//! `tunedb dataset`.

mod npz;
mod rows;
mod text;

use std::{io::BufWriter, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use super::{
    Backend, Exit,
    args::{AtArg, Filters},
    atomic::AtomicFile,
    json,
    output::{self, count},
};
use crate::{
    text::words::enum_word,
    wire::pb::{self, stream_dataset_response::Part},
};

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
    format: Option<Format>,
    /// The order of rows; for a seed it is scikit-learn's
    #[arg(long, ignore_case = true, default_value = "stored")]
    order: Order,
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
    dtype: Dtype,
    /// What y is [default: throughput for AutoTVM where its FLOP is known, else relative]
    #[arg(long, ignore_case = true)]
    label: Option<Label>,
    /// Weigh rows so that every workload and device counts the same
    #[arg(long)]
    balance_groups: bool,
    #[command(flatten)]
    at: AtArg,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Npz,
    #[value(alias = "svm", alias = "libsvm")]
    Svmlight,
    Csv,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    Stored = pb::RowOrder::Stored as isize,
    Shuffled = pb::RowOrder::Shuffled as isize,
    Random = pb::RowOrder::Random as isize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Dtype {
    #[value(alias = "float32")]
    F32 = pb::DataType::Float as isize,
    #[value(alias = "float64")]
    F64 = pb::DataType::Double as isize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Label {
    Throughput = pb::Label::Throughput as isize,
    Relative = pb::Label::Relative as isize,
}

type Out<'a> = BufWriter<&'a mut AtomicFile>;

trait Sink {
    fn write(&mut self, batch: &pb::DatasetRows) -> Result<()>;
    fn finish(self: Box<Self>, groups: &[pb::DatasetGroup]) -> Result<()>;
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> Result<Exit> {
    let path = args.output.display().to_string();
    let by_extension = || Format::from_str(args.output.extension()?.to_str()?, true).ok();
    let format = args.format.or_else(by_extension);
    let format = format
        .with_context(|| format!("{path} does not end in .npz, .csv or .svm; give --format"))?;
    let request = pb::StreamDatasetRequest {
        filter: Some(args.filters.into()),
        at: args.at.text,
        order: args.order as i32,
        seed: args.seed,
        rows: args.rows.unwrap_or(0),
        steps: Vec::new(),
        sparse: args.sparse,
        dtype: args.dtype as i32,
        label: args.label.map_or(0, |label| label as i32),
        balance_groups: args.balance_groups,
    };
    let mut client = backend.existing().await?.learning();
    let mut file = AtomicFile::create(&args.output)?;
    let progress = output::progress(None);
    progress.enable_steady_tick(std::time::Duration::from_millis(200));
    let mut parts = client.stream_dataset(request).await?.into_inner();
    let Some(Part::Header(header)) = parts.message().await?.and_then(|message| message.part) else {
        bail!("the server sent no header");
    };

    let out = BufWriter::new(&mut file);
    let mut sink: Box<dyn Sink> = match format {
        Format::Npz => Box::new(npz::Npz::new(out, &header)?),
        Format::Svmlight => Box::new(text::Text::svmlight(out, &header)),
        Format::Csv => Box::new(text::Text::csv(out, &header)?),
    };
    let (mut groups, mut written) = (Vec::new(), 0);
    let failed = || format!("cannot write {path}");
    while let Some(message) = parts.message().await? {
        match message.part {
            Some(Part::Groups(page)) => groups.extend(page.groups),
            Some(Part::Rows(batch)) => {
                rows::check_type(&header, &batch)?;
                sink.write(&batch).with_context(failed)?;
                written += u64::from(batch.count);
                progress.inc(batch.values.len() as u64);
            }
            _ => {}
        }
    }
    ensure!(
        written == header.rows,
        "the stream ended after {written} of {} rows",
        header.rows
    );
    sink.finish(&groups).with_context(failed)?;
    file.commit()?;
    drop(progress);

    let (features, label) = (
        header.feature_names.len() as u64,
        enum_word(header.label().as_str_name()),
    );
    if as_json {
        json::print(&serde_json::json!({
            "path": path, "rows": written, "features": features, "feature_names": header.feature_names,
            "groups": groups.len(), "label": label, "skipped": header.skipped, "revision": header.revision,
        }))?;
    } else {
        let sizes = [
            count(written, "row"),
            count(features, "feature"),
            count(groups.len() as u64, "group"),
        ]
        .join(", ");
        output::note(format_args!(
            "wrote {path}: {sizes}, {} labels, revision {}",
            label.unwrap_or_default(),
            header.revision()
        ));
        if header.skipped > 0 {
            output::note(format_args!(
                "left out {} with no time or no features",
                count(header.skipped, "record")
            ));
        }
    }
    Ok(Exit::Done)
}
