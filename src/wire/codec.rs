//! Protobuf coding that counts a message's fields before it decodes them.
//!
//! An empty list item is two bytes on the wire and hundreds in memory, so the size limit alone does
//! not bound memory.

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

/// `build.rs` makes every generated client and server use this.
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

    fn decode(&mut self, buffer: &mut DecodeBuf) -> Result<Option<In>, Status> {
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        // A field takes at least two bytes, so a short message cannot have too many.
        if bytes.len() > 2 * REQUEST_VALUES {
            let fields = count_fields(&bytes);
            Invalid::check_limit("request", fields, REQUEST_VALUES, "fields and list items")?;
        }
        let message = In::decode(&*bytes).map_err(|error| Invalid::new("request", error))?;
        Ok(Some(message))
    }
}

/// Stops counting at a damaged field, which decoding then reports.
fn count_fields(mut bytes: &[u8]) -> usize {
    let mut count = 0;
    while let Ok((tag, wire_type)) = decode_key(&mut bytes)
        && skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).is_ok()
    {
        count += 1;
    }
    count
}
