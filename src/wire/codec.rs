//! Protobuf coding that counts a message's fields before it decodes them.
//!
//! An empty list item is two bytes on the wire and hundreds in memory, so the size limit alone does not bound memory.

use std::marker::PhantomData;

use prost::{
    Message,
    bytes::Buf,
    encoding::{DecodeContext, decode_key, skip_field},
};
use tonic::{
    Status,
    codec::{Codec, DecodeBuf, Decoder},
};
use tonic_prost::ProstEncoder;

use crate::model::{Invalid, limits::REQUEST_VALUES};

pub struct Counting<Out, In>(PhantomData<(Out, In)>);

impl<Out, In> Default for Counting<Out, In> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Out: Message + Send + 'static, In: Message + Default + Send + 'static> Codec
    for Counting<Out, In>
{
    type Encode = Out;
    type Decode = In;
    type Encoder = ProstEncoder<Out>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Out, In: Message + Default> Decoder for Counting<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf) -> Result<Option<In>, Status> {
        let bytes = bytes.copy_to_bytes(bytes.remaining());
        if bytes.len() > 2 * REQUEST_VALUES {
            Invalid::check_limit(
                "request",
                count_fields(&bytes),
                REQUEST_VALUES,
                "fields and list items",
            )?;
        }
        Ok(Some(
            In::decode(&*bytes).map_err(|error| Invalid::new("request", error))?,
        ))
    }
}

/// Stops at damage, which decoding then reports.
fn count_fields(mut bytes: &[u8]) -> usize {
    let skip_one = || {
        let (tag, wire_type) = decode_key(&mut bytes).ok()?;
        skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).ok()
    };
    std::iter::from_fn(skip_one).count()
}
