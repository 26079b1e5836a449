//! `tunedb copy`: moves a team from SQLite to PostgreSQL, with every id and revision kept.

use std::collections::BTreeMap;

use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;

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
    pub to: Location,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let show_progress = move |table: &str, rows| {
        spinner.set_message(format!("{table}: {}", output::count(rows, "row")));
    };
    let Copied {
        tables,
        revision,
        source_went_on_to,
    } = store::copy(backend.database()?, &args.to, show_progress).await?;

    if as_json {
        let rows_by_table = BTreeMap::from_iter(tables);
        json::print(&json!({"revision": revision, "rows": rows_by_table}))?;
    } else {
        let rows = tables
            .into_iter()
            .map(|(table, rows)| vec![table, rows.to_string()]);
        output::table(&["TABLE", "ROWS>"], rows)?;
        output::line(format_args!("copied revision {revision} to {}", args.to))?;
    }

    if let Some(source_revision) = source_went_on_to {
        output::warning(format_args!(
            "the source went on to revision {source_revision} meanwhile, \
             and the copy lacks those changes"
        ));
    }
    Ok(Exit::incomplete_if(source_went_on_to.is_some()))
}
