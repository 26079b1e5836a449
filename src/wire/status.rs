//! The one place where errors get their gRPC codes. Only UNAVAILABLE is worth a retry.

use std::collections::HashMap;

use tonic::{Code, Status, metadata::MetadataValue};
use tonic_types::{ErrorDetails, StatusExt};

use crate::{
    model::{Invalid, shorten},
    service::Error,
    store,
};

/// The metadata that holds the reason of every error that the service gives.
pub const REASON_HEADER: &str = "tunedb-reason";

const OVERLOADED: &str = "OVERLOADED";

/// Python's client turns a status of more than a few kilobytes into RESOURCE_EXHAUSTED. The message
/// counts twice, since the details repeat it.
const MESSAGE_BYTES: usize = 1000;
const FIELD_BYTES: usize = 200;

const PURGED: &str = "PURGED";

/// Whether a read failed because records that it needs have been purged.
pub fn is_purged(status: &Status) -> bool {
    let reason = status.metadata().get(REASON_HEADER);
    reason.is_some_and(|reason| reason == PURGED)
}

/// The error of a call to the fleet while it is off. Its code is what a server without one gives.
pub fn fleet_off() -> Status {
    let message = "this server runs with --no-fleet";
    status(Code::Unimplemented, "FLEET_OFF", message, None)
}

/// The status in a response's headers or trailers, if it says that the server is at a limit.
pub fn overload_in(headers: &http::HeaderMap) -> Option<Status> {
    if headers.get(REASON_HEADER)? != OVERLOADED {
        return None;
    }
    Status::from_header_map(headers)
}

/// The error for a message that states a length above the limit.
pub fn too_long(found: usize, limit: usize) -> Status {
    Status::out_of_range(format!(
        "request: has {found} bytes, but the limit is {limit}"
    ))
}

/// The error for a compressed message that unpacks to more than the limit.
pub fn too_long_unpacked(limit: usize) -> Status {
    Status::resource_exhausted(format!(
        "request: passes the limit of {limit} bytes once it is unpacked"
    ))
}

/// The error for a request that breaks gRPC's own rules, with the code that they give it.
pub fn malformed(cause: &str) -> Status {
    Status::internal(format!("request: {cause}"))
}

/// `reason` goes in an `ErrorInfo`, and also in plain metadata for clients without Google's protos.
fn status(code: Code, reason: &'static str, message: &str, field: Option<&str>) -> Status {
    let mut about = HashMap::new();
    if let Some(field) = field {
        about.insert("field".to_owned(), shorten(field, FIELD_BYTES).into_owned());
    }
    let details = ErrorDetails::with_error_info(reason, "tunedb", about);
    let mut status = Status::with_error_details(code, shorten(message, MESSAGE_BYTES), details);
    let reason = MetadataValue::from_static(reason);
    status.metadata_mut().insert(REASON_HEADER, reason);
    status
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason) = match &error {
            Error::Invalid(invalid) => return invalid.clone().into(),
            Error::NotFound(_) => (Code::NotFound, "NOT_FOUND"),
            Error::AlreadyExists(_) => (Code::AlreadyExists, "ALREADY_EXISTS"),
            Error::Precondition(_) => (Code::FailedPrecondition, "FAILED_PRECONDITION"),
            Error::FutureRevision { .. } => (Code::OutOfRange, "FUTURE_REVISION"),
            Error::Overloaded { .. } => (Code::Unavailable, OVERLOADED),
            Error::Stalled(_) => (Code::Unavailable, "STALLED"),
            Error::FutureRevert { .. } => (Code::OutOfRange, "FUTURE_REVISION"),
            Error::NoToken => (Code::Unauthenticated, "NO_TOKEN"),
            Error::UnknownToken => (Code::Unauthenticated, "UNKNOWN_TOKEN"),
            Error::RoleTooLow { .. } => (Code::PermissionDenied, "ROLE_TOO_LOW"),
            Error::Stopping => (Code::Unavailable, "STOPPING"),
            Error::Store(store::Error::Busy) => (Code::Unavailable, "DATABASE_BUSY"),
            Error::Store(store::Error::Purged(_)) => (Code::OutOfRange, PURGED),
            Error::Store(store::Error::Full) => (Code::Unavailable, "DISK_FULL"),
            Error::Store(store::Error::NewerSchema { .. }) => (Code::Unavailable, "NEWER_SCHEMA"),
            Error::Store(store::Error::Unavailable(_)) => {
                (Code::Unavailable, "DATABASE_UNAVAILABLE")
            }
            Error::Store(store::Error::ReadOnly(_) | store::Error::Denied(_)) => {
                (Code::Unavailable, "DATABASE_READ_ONLY")
            }
            Error::Store(store::Error::Replaced(_)) => (Code::Unavailable, "DATABASE_REPLACED"),
            Error::Store(
                store::Error::Damaged(_)
                | store::Error::Setup(_)
                | store::Error::KeyTaken(_)
                | store::Error::Broken(_),
            )
            | Error::Internal(_) => {
                tracing::error!("{error}");
                (Code::Internal, "INTERNAL")
            }
        };
        status(code, reason, &error.to_string(), None)
    }
}

impl From<Invalid> for Status {
    fn from(invalid: Invalid) -> Self {
        status(
            Code::InvalidArgument,
            "INVALID_FIELD",
            &invalid.to_string(),
            Some(&invalid.field),
        )
    }
}
