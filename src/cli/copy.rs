//! `tunedb copy`.

use std::collections::BTreeMap;

use super::{Backend, Exit, json, output};
use crate::store::{self, Copied, Location};

/// Copy a SQLite database, whole, into an empty PostgreSQL one
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  PGPASSWORD=... tunedb copy --db tunedb.sqlite --to postgres://tunedb@db.internal/tunedb

Ids, revisions, retractions, snapshots and tokens stay as they are. It copies everything or nothing.
Stop the servers on the file first: the exit status is 3 if records changed in it meanwhile.")]
pub struct Args {
    /// The PostgreSQL database, which must exist and be empty
    #[arg(long, value_name = "URL")]
    to: Location,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let spinner =
        indicatif::ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
    let progress = move |table: &str, rows| {
        spinner.set_message(format!("{table}: {}", output::count(rows, "row")))
    };
    let Copied {
        tables,
        revision,
        source_revision,
    } = store::copy(backend.database()?, &args.to, progress).await?;

    if as_json {
        json::print(
            &serde_json::json!({"revision": revision, "rows": BTreeMap::from_iter(tables)}),
        )?;
    } else {
        output::table(
            &["TABLE", "ROWS>"],
            tables
                .into_iter()
                .map(|(table, rows)| vec![table, rows.to_string()]),
        )?;
        output::line(format_args!("copied revision {revision} to {}", args.to))?;
    }
    if source_revision != revision {
        output::note(format_args!(
            "warning: the source went on to revision {source_revision} meanwhile, and the copy lacks those changes"
        ));
    }
    Ok(Exit::unless(source_revision != revision))
}
