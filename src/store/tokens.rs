//! Access tokens. They are part of no revision, so a pinned read does not bring a revoked one back.

use sqlx::FromRow;

use super::{
    Error, Result, Store, StoreWriter,
    sql::{Rows, SqlText, columns, sql},
};
use crate::model::{Token, TokenHash};

/// The columns of a [`TokenRow`].
const TOKEN_COLUMNS: SqlText = SqlText("hash, name, role, create_time, revoke_time");

#[derive(FromRow)]
struct TokenRow {
    hash: [u8; 32],
    name: String,
    role: String,
    create_time: f64,
    revoke_time: Option<f64>,
}

impl TokenRow {
    fn into_token(self) -> Result<Token> {
        Ok(Token {
            hash: TokenHash(self.hash),
            name: self.name,
            role: self.role.parse().map_err(Error::damaged)?,
            create_time: self.create_time,
            revoke_time: self.revoke_time,
        })
    }
}

impl Store {
    /// How many times a token has been made or revoked.
    pub async fn token_changes(&self) -> Result<i64> {
        let query = sql!("SELECT count(*) + count(revoke_time) FROM tokens");
        query.fetch_number(&mut *self.probe.acquire().await?).await
    }

    /// Up to `limit` tokens whose ids come after `after`, revoked ones too.
    pub async fn tokens(&self, after: &str, limit: usize) -> Result<Vec<Token>> {
        let query = sql!(
            "SELECT {TOKEN_COLUMNS} FROM tokens WHERE id > {after} ORDER BY id LIMIT {limit}",
            TOKEN_COLUMNS,
            after,
            limit,
        );
        let rows: Vec<TokenRow> = query.fetch_all(&mut *self.probe.acquire().await?).await?;
        rows.into_iter().map(TokenRow::into_token).collect()
    }
}

impl StoreWriter {
    pub async fn create_token(&mut self, new: &Token) -> Result<()> {
        let row = columns![
            id = new.hash.id(),
            hash = new.hash.0.to_vec(),
            name = &new.name,
            role = new.role.name(),
            create_time = new.create_time,
        ];
        let token = Rows::of([row]).for_insert("tokens");
        let insert = sql!("INSERT INTO {token}", token);

        let mut write = self.begin().await?;
        insert.execute(&mut write.transaction).await?;
        write.commit().await
    }

    /// `None` if no token has the id. One that is already revoked keeps its time.
    pub async fn revoke_token(&mut self, id: &str, now: f64) -> Result<Option<Token>> {
        let update = sql!(
            "UPDATE tokens SET revoke_time = coalesce(revoke_time, {now}) WHERE id = {id}
             RETURNING {TOKEN_COLUMNS}",
            now,
            id,
            TOKEN_COLUMNS,
        );
        let mut write = self.begin().await?;
        let mut rows: Vec<TokenRow> = update.fetch_all(&mut write.transaction).await?;
        let revoked = rows.pop().map(TokenRow::into_token).transpose()?;
        write.commit().await?;
        Ok(revoked)
    }
}
