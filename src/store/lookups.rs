//! Brings the lookup hashes that release 1 stored up to date. SQL alone cannot compute them.

use sqlx::{AnyConnection, FromRow};

use super::{
    Result,
    sql::{sql, stored_key},
};
use crate::model::LookupHash;

#[derive(FromRow)]
struct KeyRow {
    seq: i64,
    key_json: String,
    lookup: LookupHash,
}

/// Release 1 hashed a key as it was spelt, where this release takes its plain spelling.
pub(super) async fn rehash_keys(connection: &mut AnyConnection) -> Result<()> {
    let query =
        sql!("SELECT seq, key_json, lookup FROM workloads WHERE key_json LIKE '%block_shape=%'");
    for row in query.fetch_all::<KeyRow>(connection).await? {
        let key = stored_key(&row.key_json)?;
        let lookup = key.lookup_hash();
        if lookup != row.lookup {
            let update = sql!(
                "UPDATE workloads SET lookup = {lookup} WHERE seq = {seq}",
                lookup,
                seq = row.seq,
            );
            update.execute(connection).await?;
        }
    }
    Ok(())
}
