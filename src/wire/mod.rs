//! The gRPC messages, and their conversions to and from the model.

pub mod tensor;

/// Messages, clients and servers generated from `proto/tunedb/v1`.
#[allow(clippy::large_enum_variant)]
pub mod pb {
    tonic::include_proto!("tunedb.v1");
}
