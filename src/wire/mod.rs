//! The gRPC messages, and their conversions to and from the model. Errors name the field that is at fault.

pub mod best;
pub mod catalog;
mod codec;
pub mod dataset;
pub mod filter;
pub mod fleet;
pub mod ingest;
mod json;
pub mod layout;
pub mod page;
pub mod profile;
pub mod record;
pub mod status;
pub mod suggest;
pub mod tensor;
pub mod token;
pub mod watch;

/// Messages, clients and servers generated from `proto/tunedb/v1`.
#[allow(clippy::large_enum_variant)]
pub mod pb {
    tonic::include_proto!("tunedb.v1");
}

/// The encoded `FileDescriptorSet` of the API, comments included.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
