//! Who may do what. Valid tokens are held in memory, so checking one costs a hash and no I/O.

use super::writes::Queue;
use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::sync::{Mutex, watch};

use super::{Error, Result, poll::with_poll_timeout};
use crate::{
    model::{Role, Secret, Token, TokenHash, checked_text, limits::NAME_BYTES},
    store::{self, Store},
};

/// Well within the second in which another process's revocation is promised to take effect.
const POLL_EVERY: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Ring {
    /// What [`Store::token_changes`] was for this copy. At 0, no token has ever been made.
    changes: i64,
    valid: HashMap<TokenHash, Role>,
}

impl Ring {
    fn role(&self, presented: Option<&TokenHash>) -> Option<Role> {
        presented.and_then(|hash| self.valid.get(hash).copied())
    }

    /// Revoking the last token does not open the server again.
    fn is_open(&self) -> bool {
        self.changes == 0
    }
}

pub struct Access {
    writes: Queue,
    store: Store,
    ring: watch::Sender<Ring>,
    /// Refreshes are numbered as they begin.
    begun: AtomicU64,
    /// Held during a refresh. The number and outcome of the last one.
    ended: Mutex<(u64, store::Result<()>)>,
}

impl Access {
    pub async fn load(store: &Store, writes: &Queue) -> Result<Self> {
        let keyring = Self {
            store: store.clone(),
            writes: writes.clone(),
            ring: Default::default(),
            begun: AtomicU64::new(0),
            ended: Mutex::new((0, Ok(()))),
        };
        keyring.refresh().await?;
        Ok(keyring)
    }

    pub async fn poll(self: Arc<Self>) {
        loop {
            tokio::time::sleep(POLL_EVERY).await;
            // The poll of the revision reports a database that is away.
            self.refresh().await.ok();
        }
    }

    /// Learns of every change made before this call. Callers share a query, so wrong tokens cannot flood the database.
    async fn refresh(&self) -> Result<()> {
        let begun_before = self.begun.load(SeqCst);
        let mut ended = self.ended.lock().await;
        if ended.0 <= begun_before {
            let number = self.begun.fetch_add(1, SeqCst) + 1;
            *ended = (number, with_poll_timeout(self.read()).await);
        }
        Ok(ended.1.clone()?)
    }

    async fn read(&self) -> store::Result<()> {
        let changes = self.store.token_changes().await?;
        if changes != self.ring.borrow().changes {
            let tokens = self.store.tokens("", usize::MAX).await?;
            let valid = tokens.iter().filter(|token| token.revoke_time.is_none());
            self.ring.send_replace(Ring {
                changes,
                valid: valid.map(|token| (token.hash, token.role)).collect(),
            });
        }
        Ok(())
    }

    /// Whether no token has been made, so that anyone may do anything.
    pub fn is_open(&self) -> bool {
        self.ring.borrow().is_open()
    }

    /// Lets a caller do what `needs` that role, and gives its token; `None` if the server is open.
    pub async fn authorize(
        &self,
        presented: Option<TokenHash>,
        needs: Role,
    ) -> Result<Option<TokenHash>> {
        let look_up = || {
            let ring = self.ring.borrow();
            (ring.is_open(), ring.role(presented.as_ref()))
        };
        let (mut is_open, mut role) = look_up();
        // It may have been made a moment ago, elsewhere. A read from an open server would gain nothing by knowing.
        if role.is_none() && presented.is_some() && !(is_open && needs == Role::Read) {
            self.refresh().await?;
            (is_open, role) = look_up();
        }
        match role {
            Some(has) if has >= needs => Ok(presented),
            Some(has) => Err(Error::RoleTooLow { has, needs }),
            None if is_open => Ok(None),
            None => Err(refusal(presented)),
        }
    }

    /// Ends when a caller that was let in would be let in no more.
    pub fn until_refused(
        &self,
        presented: Option<TokenHash>,
    ) -> impl Future<Output = Error> + use<> {
        let mut ring = self.ring.subscribe();
        async move {
            let is_out = |ring: &Ring| !ring.is_open() && ring.role(presented.as_ref()).is_none();
            if ring.wait_for(is_out).await.is_ok() {
                refusal(presented)
            } else {
                Error::Stopping
            }
        }
    }

    pub async fn create_token(&self, name: &str, role: Role) -> Result<(Token, Secret)> {
        let name = checked_text("name", name, NAME_BYTES)?.to_owned();
        let mut random = [0; 32];
        getrandom::fill(&mut random)
            .map_err(|error| Error::Internal(format!("no random bytes: {error}")))?;
        let secret = Secret::from_random(random);
        let hash = TokenHash::of(secret.reveal());
        let token = Token {
            hash,
            name,
            role,
            create_time: super::now(),
            revoke_time: None,
        };
        self.writes
            .run_without_revision(token.clone(), |writer, new| {
                Box::pin(writer.create_token(new))
            })
            .await?;
        // The token is stored, so its secret must reach the caller even if this fails; the poll will then catch up.
        self.refresh().await.ok();
        tracing::info!(id = hash.id(), role = role.name(), "made a token");
        Ok((token, secret))
    }

    pub async fn revoke_token(&self, id_or_secret: &str) -> Result<Token> {
        let id = Token::parse_id("id", id_or_secret)?;
        let token = self
            .writes
            .run_without_revision(id.clone(), |writer, id| {
                Box::pin(writer.revoke_token(id, super::now()))
            })
            .await?;
        let token = token.ok_or_else(|| Error::NotFound(format!("id: there is no token {id}")))?;
        self.refresh().await?;
        tracing::info!(id, "revoked a token");
        Ok(token)
    }

    pub async fn tokens(&self, after: &str, limit: usize) -> Result<Vec<Token>> {
        Ok(self.store.tokens(after, limit).await?)
    }
}

fn refusal(presented: Option<TokenHash>) -> Error {
    if presented.is_some() {
        Error::UnknownToken
    } else {
        Error::NoToken
    }
}
