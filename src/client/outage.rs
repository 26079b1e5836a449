//! The one rule for whether a failed call is worth making again.

use tonic::{Code, Status};

use crate::wire::status::REASON_HEADER;

/// What a failed call says about the server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallFailure {
    /// The server cannot be reached, or asks the caller to try again. Only this sends a call on to
    /// another server.
    Unavailable,
    /// The connection broke while the reply was arriving.
    CutOff,
    /// The request or its token is wrong, so no retry can help. Only this ends `import --follow`,
    /// which runs unattended and must outlast a server's own errors.
    Refused,
    /// The server answered with any other error.
    Other,
}

impl CallFailure {
    pub fn of(status: &Status) -> Self {
        // A broken connection has no code of its own. It differs from an error of the server's in
        // that the server always gives a reason.
        let has_reason = status.metadata().contains_key(REASON_HEADER);
        match status.code() {
            Code::Unavailable => Self::Unavailable,
            Code::Unknown | Code::Internal | Code::Cancelled if !has_reason => Self::CutOff,
            Code::InvalidArgument
            | Code::PermissionDenied
            | Code::Unauthenticated
            | Code::Unimplemented => Self::Refused,
            _ => Self::Other,
        }
    }
}

/// Whether the server is away, so that the same call should work once it is back.
pub fn is_outage(status: &Status) -> bool {
    matches!(
        CallFailure::of(status),
        CallFailure::Unavailable | CallFailure::CutOff
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::Error;

    #[test]
    fn a_broken_connection_is_an_outage_but_an_error_of_the_server_is_not() {
        assert!(is_outage(&Status::unavailable("connection refused")));
        assert!(is_outage(&Status::internal("h2 protocol error")));

        let from_server = Status::from(Error::Internal("a bug".into()));
        assert_eq!(CallFailure::of(&from_server), CallFailure::Other);
        let bad_token = Status::unauthenticated("no such token");
        assert_eq!(CallFailure::of(&bad_token), CallFailure::Refused);
    }
}
