//! Makes and revokes tokens, and checks callers against them.
//!
//! The valid tokens are held in memory, so checking one costs no I/O. A new token works on every
//! server at once, and a revoked one stops working on every server within a second.

mod policy;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::sync::{Mutex, watch};

use self::policy::ValidTokens;
use super::{Error, Result, now, poll::with_poll_timeout, writes::Queue};
use crate::{
    model::{Role, Secret, Token, TokenHash, checked_text, limits::NAME_BYTES},
    store::{self, Store},
};

/// This is well within the second that a revocation may take.
const POLL_EVERY: Duration = Duration::from_millis(250);

/// One reading of the tokens from the database.
struct Refresh {
    /// Refreshes are numbered from 1, as they begin.
    number: u64,
    outcome: store::Result<()>,
}

pub struct Access {
    store: Store,
    writes: Queue,
    valid: watch::Sender<ValidTokens>,
    refreshes_begun: AtomicU64,
    /// It stays locked for the whole of a refresh.
    last_refresh: Mutex<Refresh>,
}

impl Access {
    pub async fn load(store: &Store, writes: &Queue) -> Result<Self> {
        let access = Self {
            store: store.clone(),
            writes: writes.clone(),
            valid: watch::Sender::default(),
            refreshes_begun: AtomicU64::new(0),
            last_refresh: Mutex::new(Refresh {
                number: 0,
                outcome: Ok(()),
            }),
        };
        access.refresh().await?;
        Ok(access)
    }

    /// Whether no token has been made, so that anyone may do anything.
    pub fn is_open(&self) -> bool {
        self.valid.borrow().is_open()
    }

    /// Lets a caller do what `needs` that role. It gives the token, or `None` on an open server.
    pub async fn authorize(
        &self,
        presented: Option<TokenHash>,
        needs: Role,
    ) -> Result<Option<TokenHash>> {
        if self.valid.borrow().should_refresh_for(presented, needs) {
            self.refresh().await?;
        }
        self.valid.borrow().authorize(presented, needs)
    }

    /// Waits until a caller that was let in would be refused, and gives the reason.
    ///
    /// That happens when its token is revoked, or when an open server gets its first token.
    pub fn until_refused(
        &self,
        presented: Option<TokenHash>,
    ) -> impl Future<Output = Error> + use<> {
        let mut valid = self.valid.subscribe();
        async move {
            match valid.wait_for(|valid| valid.refuses(presented)).await {
                Ok(_) => policy::refusal(presented),
                Err(_) => Error::Stopping,
            }
        }
    }

    /// Makes a token. Its secret is not stored, so it can never be shown again.
    pub async fn create_token(&self, name: &str, role: Role) -> Result<(Token, Secret)> {
        let name = checked_text("name", name, NAME_BYTES)?.to_owned();
        let secret = random_secret()?;
        let token = Token {
            hash: TokenHash::of(secret.reveal()),
            name,
            role,
            create_time: now(),
            revoke_time: None,
        };
        self.writes
            .run_urgent(token.clone(), |writer, token| {
                Box::pin(writer.create_token(token))
            })
            .await?;

        // The token is stored, so the caller must get its secret even if this fails. The poll
        // then catches up.
        self.refresh().await.ok();
        tracing::info!(id = token.hash.id(), role = role.name(), "made a token");
        Ok((token, secret))
    }

    /// When this returns, this server refuses the token.
    pub async fn revoke_token(&self, id_or_secret: &str) -> Result<Token> {
        let id = Token::parse_id("id", id_or_secret)?;
        let revoked = self
            .writes
            .run_urgent(id.clone(), |writer, id| {
                Box::pin(writer.revoke_token(id, now()))
            })
            .await?;
        let Some(token) = revoked else {
            return Err(Error::NotFound(format!("id: there is no token {id}")));
        };
        self.refresh().await?;
        tracing::info!(id, "revoked a token");
        Ok(token)
    }

    /// Up to `limit` tokens whose ids come after `after`, revoked ones too.
    pub async fn tokens(&self, after: &str, limit: usize) -> Result<Vec<Token>> {
        Ok(self.store.tokens(after, limit).await?)
    }

    /// Follows the changes that other processes make. It never ends.
    pub(super) async fn poll(self: Arc<Self>) {
        loop {
            tokio::time::sleep(POLL_EVERY).await;
            // A failure is not logged here, since `Health` reports a database that is down.
            self.refresh().await.ok();
        }
    }

    /// Learns of every change that was made before this call.
    ///
    /// Callers that wait at the same time share one query, so that requests with wrong tokens
    /// cannot flood the database.
    async fn refresh(&self) -> Result<()> {
        let begun_before_call = self.refreshes_begun.load(SeqCst);
        let mut last = self.last_refresh.lock().await;
        // A refresh that began before this call may have missed the change that it is about.
        if last.number <= begun_before_call {
            let number = self.refreshes_begun.fetch_add(1, SeqCst) + 1;
            let outcome = with_poll_timeout(self.read_tokens_if_changed()).await;
            *last = Refresh { number, outcome };
        }
        Ok(last.outcome.clone()?)
    }

    async fn read_tokens_if_changed(&self) -> store::Result<()> {
        let changes = self.store.token_changes().await?;
        if changes != self.valid.borrow().changes() {
            let tokens = self.store.tokens("", usize::MAX).await?;
            self.valid.send_replace(ValidTokens::new(changes, &tokens));
        }
        Ok(())
    }
}

fn random_secret() -> Result<Secret> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::Internal(format!("no random bytes: {error}")))?;
    Ok(Secret::from_random(bytes))
}
