//! Protobuf coding that refuses a message with too many fields, and a change with unknown ones.

use std::marker::PhantomData;

use prost::{Message, Name, bytes::Buf};
use tonic::{
    Status,
    codec::{BufferSettings, Codec, DecodeBuf, Decoder},
};
use tonic_prost::ProstEncoder;

use super::fields;
use crate::model::{Invalid, limits::REQUEST_VALUES};

/// These requests change what is stored already. A field from a later release may narrow what they
/// choose, so to ignore it would change too much.
const STRICT_REQUESTS: [&str; 16] = [
    "RelabelRecordsRequest",
    "RetractRecordsRequest",
    "RestoreRecordsRequest",
    "PurgeRecordsRequest",
    "DeleteSnapshotRequest",
    "CreateSuiteRequest",
    "DeleteSuiteRequest",
    "CreateJobsFromSuiteRequest",
    "RevertRevisionRequest",
    "BanConfigRequest",
    "UnbanConfigRequest",
    "AliasDevicesRequest",
    "UnaliasDeviceRequest",
    "RemoveWorkerRequest",
    "RemoveMissesRequest",
    "CreateConfirmJobsRequest",
];

/// `build.rs` makes every generated client and server use this.
pub struct Checking<Out, In>(PhantomData<(Out, In)>);

impl<Out, In> Default for Checking<Out, In> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Out: Message + Send + 'static, In: Name + Default + Send + 'static> Codec
    for Checking<Out, In>
{
    type Encode = Out;
    type Decode = In;
    type Encoder = ProstEncoder<Out>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(buffers())
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Out, In: Name + Default> Decoder for Checking<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf) -> Result<Option<In>, Status> {
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        // A field takes at least two bytes, so a short message cannot have too many.
        if bytes.len() > 2 * REQUEST_VALUES {
            let count = fields::count(&bytes);
            Invalid::check_limit("request", count, REQUEST_VALUES, "fields and list items")?;
        }
        // From a slice, prost would copy each field of bytes twice.
        let message = In::decode(bytes.clone()).map_err(|error| Invalid::new("request", error))?;
        if STRICT_REQUESTS.contains(&In::NAME) {
            refuse_unknown_fields(&In::full_name(), &bytes)?;
        }
        Ok(Some(message))
    }

    fn buffer_settings(&self) -> BufferSettings {
        buffers()
    }
}

/// Each call starts with two buffers, which grow as needed. Small ones are quick to allocate.
fn buffers() -> BufferSettings {
    const FIRST_BYTES: usize = 1024;
    /// tonic's own figure for how much of a stream is sent together.
    const BATCH_BYTES: usize = 32 << 10;
    BufferSettings::new(FIRST_BYTES, BATCH_BYTES)
}

fn refuse_unknown_fields(message: &str, bytes: &[u8]) -> Result<(), Invalid> {
    let mut first_unknown = None;
    fields::visit(message, bytes, &mut |field| {
        if field.name.is_none() && first_unknown.is_none() {
            first_unknown = Some((field.parents.join("."), field.number));
        }
    });
    let Some((path, number)) = first_unknown else {
        return Ok(());
    };
    let holder = if path.is_empty() { "request" } else { &path };
    let cause = format!(
        "has the field number {number}, which this server does not know, so nothing was changed; \
         upgrade the server"
    );
    Err(Invalid::new(holder, cause))
}
