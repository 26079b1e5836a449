//! Access tokens. They are not part of any revision: a pinned read does not bring a revoked one back.

use sqlx::{Row, any::AnyRow};

use super::{Error, Result, Store, StoreWriter};
use crate::model::{Token, TokenHash};

const COLUMNS: &str = "hash, name, role, create_time, revoke_time";

fn token(row: &AnyRow) -> Result<Token> {
    Ok(Token {
        hash: TokenHash(
            row.try_get::<&[u8], _>(0)?
                .try_into()
                .map_err(Error::damaged)?,
        ),
        name: row.try_get(1)?,
        role: row
            .try_get::<String, _>(2)?
            .parse()
            .map_err(Error::damaged)?,
        create_time: row.try_get(3)?,
        revoke_time: row.try_get(4)?,
    })
}

impl Store {
    /// How many times a token has been made or revoked.
    pub async fn token_changes(&self) -> Result<i64> {
        self.sql("SELECT count(*) + count(revoke_time) FROM tokens")
            .number(&mut *self.probe.acquire().await?)
            .await
    }

    /// Up to `limit` tokens whose ids follow `after`, revoked ones too.
    pub async fn tokens(&self, after: &str, limit: usize) -> Result<Vec<Token>> {
        let mut sql = self.sql(&format!("SELECT {COLUMNS} FROM tokens WHERE id > "));
        sql.bind(after)
            .push(" ORDER BY id LIMIT ")
            .bind(i64::try_from(limit).unwrap_or(i64::MAX));
        sql.fetch(&mut *self.probe.acquire().await?)
            .await?
            .iter()
            .map(token)
            .collect()
    }
}

impl StoreWriter {
    pub async fn create_token(&mut self, new: &Token) -> Result<()> {
        let mut write = self.begin().await?;
        let mut sql = write.sql("INSERT INTO tokens (id, hash, name, role, create_time) VALUES ");
        sql.rows(&[new], |row, new| {
            row.value(new.hash.id())
                .value(new.hash.0.to_vec())
                .value(&new.name);
            row.value(new.role.name()).value(new.create_time);
        });
        sql.execute(&mut write.transaction).await?;
        Ok(write.transaction.commit().await?)
    }

    /// `None` if no token has the id. One that is already revoked keeps its time.
    pub async fn revoke_token(&mut self, id: &str, now: f64) -> Result<Option<Token>> {
        let mut write = self.begin().await?;
        let mut sql = write.sql("UPDATE tokens SET revoke_time = coalesce(revoke_time, ");
        sql.bind(now)
            .push(") WHERE id = ")
            .bind(id)
            .push(" RETURNING ")
            .push(COLUMNS);
        let revoked = sql
            .fetch(&mut write.transaction)
            .await?
            .first()
            .map(token)
            .transpose()?;
        write.transaction.commit().await?;
        Ok(revoked)
    }
}
