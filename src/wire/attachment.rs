//! How the tensors that a caller attaches to a workload are stored.
//!
//! Databases hold these bytes, so the field numbers here never change, whatever the API does. A
//! tensor is filled in before it is stored, so a pinned read gives the same one in every release.

use prost::{DecodeError, Message};

use super::{partial_tensor, pb, tensor};
use crate::{
    model::{
        Invalid, Workload,
        limits::{ATTACHED_BYTES, CHUNK_BYTES, TENSORS},
    },
    service::Error,
};

#[derive(Clone, PartialEq, Message)]
struct Attachment {
    #[prost(message, repeated, tag = "1")]
    tensors: Vec<DescribedTensor>,
}

/// A tensor as its tuner spells it, and as Graph Engine (GE) does.
#[derive(Clone, PartialEq, Message)]
pub struct DescribedTensor {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, repeated, tag = "2")]
    pub shape: Vec<i64>,
    #[prost(string, tag = "3")]
    pub dtype: String,
    #[prost(string, tag = "4")]
    pub layout: String,
    #[prost(string, tag = "5")]
    pub ge_dtype: String,
    #[prost(string, tag = "6")]
    pub ge_format: String,
    #[prost(int64, optional, tag = "7")]
    pub byte_size: Option<i64>,
    /// In GE's own encoding.
    #[prost(bytes = "vec", optional, tag = "8")]
    descriptor: Option<Vec<u8>>,
}

/// The bytes to store. They are empty if there are no tensors.
pub fn encode(tensors: Vec<pb::Tensor>) -> Result<Vec<u8>, Invalid> {
    Invalid::check_limit("tensors", tensors.len(), TENSORS, "tensors")?;
    let sent_bytes = prost::encoding::message::encoded_len_repeated(1, &tensors);
    Invalid::check_limit("tensors", sent_bytes, ATTACHED_BYTES, "bytes")?;

    let completed = tensors.into_iter().map(partial_tensor::completed);
    let tensors = completed.map(DescribedTensor::from).collect();
    let bytes = Attachment { tensors }.encode_to_vec();
    // A descriptor repeats the shape twice, and the largest record must fit a reply beside it.
    Invalid::check_limit("tensors", bytes.len(), CHUNK_BYTES, "bytes once filled in")?;
    Ok(bytes)
}

/// The attached tensors if there are any, or else the workload's own with their descriptors.
pub fn messages(workload: &Workload, stored: Option<&[u8]>) -> Result<Vec<pb::Tensor>, Error> {
    let Some(bytes) = stored else {
        return Ok(workload.tensors.iter().map(tensor::described).collect());
    };
    decode(bytes).map_err(|error| {
        let id = workload.id;
        Error::Internal(format!("the tensors attached to {id} are damaged: {error}"))
    })
}

/// The same tensors as `messages` gives, for a reader that does not speak the API.
pub fn tensors(workload: &Workload, stored: Option<&[u8]>) -> Result<Vec<DescribedTensor>, Error> {
    let messages = messages(workload, stored)?;
    Ok(messages.into_iter().map(DescribedTensor::from).collect())
}

fn decode(bytes: &[u8]) -> Result<Vec<pb::Tensor>, DecodeError> {
    let tensors = Attachment::decode(bytes)?.tensors;
    tensors.into_iter().map(pb::Tensor::try_from).collect()
}

impl From<pb::Tensor> for DescribedTensor {
    fn from(tensor: pb::Tensor) -> Self {
        Self {
            name: tensor.name,
            shape: tensor.shape,
            dtype: tensor.dtype,
            layout: tensor.layout,
            ge_dtype: tensor.ge_dtype,
            ge_format: tensor.ge_format,
            byte_size: tensor.byte_size,
            descriptor: tensor
                .tensor_descriptor
                .as_ref()
                .map(Message::encode_to_vec),
        }
    }
}

impl TryFrom<DescribedTensor> for pb::Tensor {
    type Error = DecodeError;

    fn try_from(tensor: DescribedTensor) -> Result<Self, DecodeError> {
        let descriptor = tensor
            .descriptor
            .as_deref()
            .map(pb::TensorDescriptor::decode);
        Ok(Self {
            name: tensor.name,
            shape: tensor.shape,
            dtype: tensor.dtype,
            layout: tensor.layout,
            ge_dtype: tensor.ge_dtype,
            ge_format: tensor.ge_format,
            byte_size: tensor.byte_size,
            tensor_descriptor: descriptor.transpose()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Tensor;

    #[test]
    fn tensors_are_stored_in_their_released_bytes_and_come_back_unchanged() {
        let whole = tensor::described(&Tensor {
            name: "kernel".into(),
            shape: vec![8, 4, 3, 3],
            dtype: "float32".into(),
            layout: "OIHW".into(),
        });
        let with_empty_descriptor = pb::Tensor {
            tensor_descriptor: Some(Default::default()),
            ..Default::default()
        };
        let tensors = vec![whole, with_empty_descriptor, pb::Tensor::default()];
        let stored = encode(tensors.clone()).unwrap();

        // Released databases hold the API's own messages, as field 1.
        let mut released = Vec::new();
        prost::encoding::message::encode_repeated(1, &tensors, &mut released);
        assert_eq!(stored, released);
        assert_eq!(decode(&stored).unwrap(), tensors);
    }

    #[test]
    fn the_size_is_limited_as_sent_and_as_stored() {
        let named = |bytes| pb::Tensor {
            name: "a".repeat(bytes),
            shape: vec![64, 64],
            ..Default::default()
        };
        assert!(encode(vec![named(500); TENSORS]).is_ok());
        let error = encode(vec![named(512); TENSORS]).unwrap_err();
        assert!(error.cause.contains("the limit is 524288"), "{error}");

        let long_shape = pb::Tensor {
            shape: vec![1; 400_000],
            ..Default::default()
        };
        let error = encode(vec![long_shape]).unwrap_err();
        assert!(error.cause.contains("once filled in"), "{error}");
    }
}
