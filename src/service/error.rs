//! Why a call failed. The variants are what a caller tells apart.

use tokio::task::JoinError;

use crate::{
    model::{Invalid, Revision, Role, memory::OverLimit},
    store,
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),

    #[error("{0}")]
    NotFound(String),

    #[error("{0}")]
    AlreadyExists(String),

    /// The request is valid, but what is stored does not allow it.
    #[error("{0}")]
    Precondition(String),

    #[error("at: revision {asked} does not exist yet; the latest is {latest}")]
    FutureRevision { asked: Revision, latest: Revision },

    #[error("revision: {asked} does not exist yet; the latest is {latest}")]
    FutureRevert { asked: Revision, latest: Revision },

    #[error("the server is at its limit of {limit} {what}; try again shortly")]
    Overloaded { what: &'static str, limit: usize },

    /// The call's client has stopped sending or reading.
    #[error("the server ended this call because {0}")]
    Stalled(String),

    #[error(
        "this server needs a token: give --token, TUNEDB_TOKEN, \
         or the header `authorization: Bearer TOKEN`"
    )]
    NoToken,

    #[error("the token is unknown or has been revoked")]
    UnknownToken,

    #[error(
        "this needs a token with the role {}, but the one given has the role {}",
        needs.name(),
        has.name()
    )]
    RoleTooLow { has: Role, needs: Role },

    #[error("the server is stopping; try again")]
    Stopping,

    #[error(transparent)]
    Store(#[from] store::Error),

    /// A bug, or a failure of the machine that the caller can do nothing about.
    #[error("{0}")]
    Internal(String),
}

impl Error {
    pub fn is_purged(&self) -> bool {
        matches!(self, Self::Store(store::Error::Purged(_)))
    }
}

impl From<OverLimit> for Error {
    fn from(OverLimit { limit }: OverLimit) -> Self {
        let what = OverLimit::WHAT;
        Self::Overloaded { what, limit }
    }
}

/// The error of a temporary file, or of a reader that was refused memory.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.downcast::<OverLimit>() {
            Ok(over_limit) => over_limit.into(),
            Err(error) => Self::Precondition(error.to_string()),
        }
    }
}

impl From<JoinError> for Error {
    fn from(error: JoinError) -> Self {
        // Tasks are cancelled only when the runtime shuts down.
        if error.is_cancelled() {
            Self::Stopping
        } else {
            Self::Internal(error.to_string())
        }
    }
}
