//! The gRPC messages, and their conversions to and from the model.
//!
//! Reading a request checks it, and an error names the field that is wrong.

pub mod attachment;
pub mod author;
pub mod ban;
pub mod best;
pub mod capabilities;
pub mod catalog;
mod codec;
pub mod compare;
pub mod confirm;
pub mod dataset;
pub mod describe;
mod fields;
pub mod file;
pub mod filter;
pub mod fleet;
pub mod footprint;
pub mod health;
mod inventory;
pub mod job;
mod json;
pub mod layout;
pub mod log_words;
pub mod miss_list;
pub mod page;
mod partial_tensor;
pub mod profile;
pub mod purge;
pub mod record;
pub mod record_list;
pub mod status;
pub mod submit;
pub mod suggest;
pub mod suite;
mod tensor;
pub mod token;
pub mod undo;
pub mod watch;

/// Messages, clients and servers generated from `proto/tunedb/v1`.
#[expect(clippy::large_enum_variant, reason = "the code is generated")]
pub mod pb {
    tonic::include_proto!("tunedb.v1");
}

/// The encoded `FileDescriptorSet` of the API, comments included.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Equal for requests that have the same fields, so that an answer can be remembered by it.
pub fn spelling(request: &impl prost::Message) -> crate::service::Spelling {
    crate::service::Spelling::of(request.encode_to_vec())
}
