//! What can be known of a context without loading it.

use super::{Result, Store, sql::sql};
use crate::model::ContextId;

impl Store {
    /// The length of a context's text, if it is stored.
    pub async fn context_bytes(&self, id: ContextId) -> Result<Option<usize>> {
        let query = sql!(
            "SELECT CAST(length(body) AS BIGINT) FROM contexts WHERE id = {id}",
            id
        );
        let length = self.read_column::<i64>(query).await?.pop();
        Ok(length.map(|length| length as usize))
    }
}
