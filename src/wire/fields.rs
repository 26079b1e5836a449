//! Goes through the fields of an encoded message, also those that decoding would drop.

use std::{collections::HashMap, sync::LazyLock};

use prost::{
    Message,
    encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field},
};
use prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorSet};

use super::DESCRIPTORS;

static API: LazyLock<Api> = LazyLock::new(Api::load);

/// Messages go by their full names, such as `tunedb.v1.RecordFilter`.
#[derive(Default)]
struct Api {
    messages: HashMap<String, DescriptorProto>,
    request_by_path: HashMap<String, String>,
}

impl Api {
    fn load() -> Self {
        let descriptors =
            FileDescriptorSet::decode(DESCRIPTORS).expect("the build script encoded these");
        let mut api = Self::default();
        for file in &descriptors.file {
            api.add_messages(file.package(), &file.message_type);
            for service in &file.service {
                for method in &service.method {
                    let path = format!("/{}.{}/{}", file.package(), service.name(), method.name());
                    let request = method.input_type().trim_start_matches('.');
                    api.request_by_path.insert(path, request.to_owned());
                }
            }
        }
        api
    }

    fn add_messages(&mut self, scope: &str, messages: &[DescriptorProto]) {
        for message in messages {
            let name = format!("{scope}.{}", message.name());
            self.add_messages(&name, &message.nested_type);
            self.messages.insert(name, message.clone());
        }
    }
}

/// One field of a message, or of a message inside it.
pub struct Field<'a> {
    /// The names of the fields that lead to its message, such as `filter` and `workload`.
    pub parents: &'a [&'static str],
    /// The full name of its message.
    pub message: &'a str,
    pub number: u32,
    /// `None` if this build does not know the field.
    pub name: Option<&'static str>,
    /// The value of a whole number, a flag or an enum.
    pub integer: Option<u64>,
}

/// Every message of the API, by its full name.
pub fn messages() -> &'static HashMap<String, DescriptorProto> {
    &API.messages
}

/// The full name of the message that a method takes.
pub fn request_of(path: &str) -> Option<&'static str> {
    API.request_by_path.get(path).map(String::as_str)
}

/// Shows `visitor` each field that is set. It stops at a damaged one.
///
/// It recurses as deep as the message is nested, so decode a stranger's bytes first.
pub fn visit(message: &str, bytes: &[u8], visitor: &mut impl FnMut(Field)) {
    visit_within(&mut Vec::new(), message, bytes, visitor);
}

fn visit_within(
    parents: &mut Vec<&'static str>,
    message: &str,
    mut bytes: &[u8],
    visitor: &mut impl FnMut(Field),
) {
    let Some(descriptor) = API.messages.get(message) else {
        return;
    };
    while let Some((number, value)) = next_field(&mut bytes) {
        let has_number = |field: &&FieldDescriptorProto| field.number() as u32 == number;
        let known = descriptor.field.iter().find(has_number);
        visitor(Field {
            parents,
            message,
            number,
            name: known.map(FieldDescriptorProto::name),
            integer: value.integer(),
        });
        if let (Some(known), Value::Bytes(inner)) = (known, value) {
            // Text has no type name, so nothing is found inside it.
            let inner_message = known.type_name().trim_start_matches('.');
            parents.push(known.name());
            visit_within(parents, inner_message, inner, visitor);
            parents.pop();
        }
    }
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Integer(u64),
    Bytes(&'a [u8]),
    Other,
}

impl Value<'_> {
    fn integer(self) -> Option<u64> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Bytes(_) | Self::Other => None,
        }
    }
}

/// Takes a field from the start of `bytes`, and gives its number and value.
pub fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u32, Value<'a>)> {
    let (number, wire_type) = decode_key(bytes).ok()?;
    let value = match wire_type {
        WireType::Varint => Value::Integer(decode_varint(bytes).ok()?),
        WireType::LengthDelimited => {
            let length = decode_varint(bytes).ok()?;
            Value::Bytes(bytes.split_off(..usize::try_from(length).ok()?)?)
        }
        _ => {
            skip_field(wire_type, number, bytes, DecodeContext::default()).ok()?;
            Value::Other
        }
    };
    Some((number, value))
}

/// How many fields a message has, without those of the messages inside it.
pub fn count(mut bytes: &[u8]) -> usize {
    std::iter::from_fn(|| next_field(&mut bytes)).count()
}
