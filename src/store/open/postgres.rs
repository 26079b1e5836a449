//! Opens a database on PostgreSQL, after finding out on one connection whether that can work.

use std::{env, os::unix::fs::PermissionsExt, path::PathBuf, time::Duration};

use sqlx::{AnyConnection, ConnectOptions, Connection, any::AnyConnectOptions};
use tokio::time::timeout;

use super::{OpenError, OpenMode, Opened, postgres_url::connect_options};
use crate::store::{
    Error, Location, Result, Store,
    checkup::postgres_read_only_cause,
    schema::{find_schema, known_version},
    sql::sql,
    upgrade::update_schema,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// What a first connection finds.
struct Found {
    version: i64,
    encoding: String,
    read_only_cause: Option<String>,
}

pub(super) async fn open(
    location: &Location,
    url: &str,
    mode: OpenMode,
) -> std::result::Result<Store, OpenError> {
    let failed = |cause| OpenError::failed(location, cause);
    let options = connect_options(url)
        .map_err(failed)?
        .disable_statement_logging();
    let found = look_at(&options).await.map_err(failed)?;
    let will_migrate = match mode {
        OpenMode::Create => found.version < known_version(),
        OpenMode::Existing => (1..known_version()).contains(&found.version),
        OpenMode::AsItIs => false,
    };
    if will_migrate {
        found.check_can_migrate().map_err(failed)?;
    }
    let schema = update_schema(location, &options, mode).await?;
    let opened = Opened {
        caution: found.encoding_caution(),
        ..Opened::with(options)
    };
    Ok(Store::new(location, opened, schema))
}

impl Found {
    fn check_can_migrate(&self) -> Result<()> {
        let is_new = self.version == 0;
        if let Some(cause) = &self.read_only_cause {
            let need = if is_new {
                "has no tables"
            } else {
                "needs an upgrade"
            };
            return Err(Error::Setup(format!(
                "it {need}, but {cause}; open it once on the primary, with a role that owns it"
            )));
        }
        if is_new && self.encoding != "UTF8" {
            return Err(Error::Setup(format!(
                "its encoding is {}, and tunedb needs UTF8; make it with \
                 `createdb --encoding UTF8 --template template0`",
                self.encoding
            )));
        }
        Ok(())
    }

    /// Release 1 took any encoding, so a database that has records must still open.
    fn encoding_caution(&self) -> Option<String> {
        (self.encoding != "UTF8").then(|| {
            format!(
                "the database's encoding is {}, so text outside ASCII may be refused or not \
                 found; move it to a UTF8 database with pg_dump",
                self.encoding
            )
        })
    }
}

/// Connects without a pool, which would report only that it timed out, and not the cause.
async fn look_at(options: &AnyConnectOptions) -> Result<Found> {
    let Ok(connected) = timeout(CONNECT_TIMEOUT, options.connect()).await else {
        return Err(Error::silent());
    };
    let mut connection = connected.map_err(with_hint)?;
    let found = read_found(&mut connection).await;
    connection.close().await.ok();
    found
}

async fn read_found(connection: &mut AnyConnection) -> Result<Found> {
    // Another server's upgrade may hold the tables for long.
    let wait = sqlx::raw_sql("SET lock_timeout = 0; SET statement_timeout = 0");
    wait.execute(&mut *connection).await?;
    let encoding = sql!("SELECT current_setting('server_encoding')");
    Ok(Found {
        version: find_schema(connection).await?.version,
        encoding: encoding.fetch_column::<String>(connection).await?.concat(),
        read_only_cause: postgres_read_only_cause(connection).await?,
    })
}

fn with_hint(error: sqlx::Error) -> Error {
    let Some(refusal) = error.as_database_error().map(|error| error.message()) else {
        return error.into();
    };
    if refusal.contains("extra_float_digits") {
        let setting = "ignore_startup_parameters = extra_float_digits";
        return Error::Setup(format!("{refusal}; PgBouncer needs `{setting}`"));
    }
    match loose_password_file() {
        Some(file) if refusal.contains("password") => Error::Setup(format!(
            "{refusal}; {} was passed over, since other users can read it",
            file.display()
        )),
        _ => error.into(),
    }
}

/// The driver's own warning about such a file is off, because its module also logs passwords.
fn loose_password_file() -> Option<PathBuf> {
    let named = env::var_os("PGPASSFILE").map(PathBuf::from);
    let file = named.or_else(|| Some(env::home_dir()?.join(".pgpass")))?;
    let others_rights = file.metadata().ok()?.permissions().mode() & 0o077;
    (others_rights != 0).then_some(file)
}
