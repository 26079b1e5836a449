//! How the model's values are written to columns, and read back.
//!
//! Both engines have only signed integers, so a 64-bit hash is stored with the same bits as one.

use std::sync::Arc;

use sqlx::{
    Any, Decode, Type,
    any::{AnyTypeInfo, AnyValueRef},
    error::BoxDynError,
};

use crate::{
    model::{
        ConfigId, ContextId, Device, Key, LookupHash, Status, Target, WorkloadId,
        fleet::{JobState, NeedId},
    },
    store::{Error, Result, signed_series::SignedSeries},
};

/// A value of one of the types that the tables have.
#[derive(Debug, Clone, PartialEq)]
pub enum SqlValue {
    Null,
    Integer(i64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
}

impl SqlValue {
    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            _ => None,
        }
    }
}

/// Says how each type is written.
macro_rules! written_as {
    ($(|$value:ident: $type:ty| $written:expr),+ $(,)?) => {$(
        impl From<$type> for SqlValue {
            fn from($value: $type) -> Self {
                $written
            }
        }
    )+};
}

// `u64` is left out on purpose. A caller has to say whether it means a count or a hash.
written_as! {
    |number: i64| Self::Integer(number),
    |number: i32| Self::Integer(number.into()),
    |number: u32| Self::Integer(number.into()),
    |count: usize| Self::Integer(count.try_into().unwrap_or(i64::MAX)),
    |number: f64| Self::Float(number),
    |text: String| Self::Text(text),
    |text: &String| Self::Text(text.clone()),
    |text: &str| Self::Text(text.to_owned()),
    |bytes: Vec<u8>| Self::Bytes(bytes),
    |bytes: &[u8]| Self::Bytes(bytes.to_vec()),
    |id: WorkloadId| Self::Integer(id.0.cast_signed()),
    |id: ConfigId| Self::Integer(id.0.cast_signed()),
    |hash: LookupHash| Self::Integer(hash.0.cast_signed()),
    |id: NeedId| Self::Integer(id.0),
    |id: ContextId| Self::Bytes(id.0.to_vec()),
    |status: Status| Self::Integer(status as i64),
    |state: JobState| Self::Integer(state as i64),
    |series: SignedSeries| Self::Integer(series.to_stored()),
}

/// Says how each type is read from an integer column. `None` is a number that means nothing.
macro_rules! read_from_integer {
    ($($type:ty: |$number:ident| $read:expr),+ $(,)?) => {$(
        impl Type<Any> for $type {
            fn type_info() -> AnyTypeInfo {
                <i64 as Type<Any>>::type_info()
            }

            fn compatible(column: &AnyTypeInfo) -> bool {
                <i64 as Type<Any>>::compatible(column)
            }
        }

        impl<'r> Decode<'r, Any> for $type {
            fn decode(value: AnyValueRef<'r>) -> std::result::Result<Self, BoxDynError> {
                let $number = <i64 as Decode<Any>>::decode(value)?;
                let read: Option<Self> = $read;
                read.ok_or_else(|| format!("{} is no {}", $number, stringify!($type)).into())
            }
        }
    )+};
}

const STATUSES: [Status; 3] = [Status::Timed, Status::Untimed, Status::Failed];

read_from_integer! {
    WorkloadId: |number| Some(Self(number.cast_unsigned())),
    ConfigId: |number| Some(Self(number.cast_unsigned())),
    LookupHash: |number| Some(Self(number.cast_unsigned())),
    NeedId: |number| Some(Self(number)),
    SignedSeries: |number| Some(Self::from_stored(number)),
    Status: |number| STATUSES.into_iter().find(|status| *status as i64 == number),
    JobState: |number| Self::ALL.into_iter().find(|state| *state as i64 == number),
}

/// What a `device` column holds. It is empty where there is no device.
pub fn device_name(device: Option<&Device>) -> &str {
    device.map_or("", Device::name)
}

/// What a `device_folded` column holds.
pub fn folded_device_name(device: Option<&Device>) -> &str {
    device.map_or("", Device::lowercase)
}

pub fn stored_device(name: &str) -> Result<Option<Device>> {
    Device::parse(name).map_err(Error::damaged)
}

pub fn stored_key(json: &str) -> Result<Key> {
    Key::parse(json).map_err(Error::damaged)
}

pub fn stored_target(text: &str) -> Result<Arc<Target>> {
    Target::parse_cached(text).map_err(Error::damaged)
}
