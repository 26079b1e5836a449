//! Works out how much memory a request will take once it is decoded, without decoding it.
//!
//! An empty list item is two bytes on the wire and may be hundreds in memory, so a limit on a
//! request's length does not bound its memory. The sizes follow from the API's descriptors, and
//! from how prost lays a message out.

use std::{collections::HashMap, sync::LazyLock};

use prost_types::{
    DescriptorProto, FieldDescriptorProto,
    field_descriptor_proto::{Label, Type},
};

use super::fields::{self, Value};
use crate::model::{Invalid, limits::DECODED_BYTES};

/// A number, or the tag of an `Option` or an enum. Any field counts as this much at least, which
/// also bounds the time that a request takes to decode.
const WORD_BYTES: usize = 8;
/// A `String`, `Vec` or `BTreeMap` without its contents.
const HANDLE_BYTES: usize = 24;
/// What the allocator adds to a short text.
const ALLOCATION_BYTES: usize = 32;
/// The items that a `Vec` first makes room for.
const FIRST_LIST_ITEMS: usize = 4;
/// The entries that a node of a `BTreeMap` has room for.
const FIRST_MAP_ENTRIES: usize = 11;
/// prost decodes nothing deeper.
const LEVELS: usize = 100;

static LAYOUTS: LazyLock<Layouts> = LazyLock::new(Layouts::load);

/// Measures messages of one type.
#[derive(Clone, Copy)]
pub struct Footprint(usize);

impl Footprint {
    /// For the request of the method at `path`.
    pub fn of_request(path: &str) -> Option<Self> {
        LAYOUTS.by_name.get(fields::request_of(path)?).copied()
    }

    /// About how many bytes the decoded message takes. It stops as soon as that is too many.
    pub fn decoded_bytes(self, message: &[u8]) -> Result<usize, Invalid> {
        let mut total = 0;
        self.add_up(message, LEVELS, &mut total)?;
        Ok(total)
    }

    fn add_up(self, mut message: &[u8], levels: usize, total: &mut usize) -> Result<(), Invalid> {
        let costs = &LAYOUTS.costs[self.0];
        let mut previous = None;
        while !message.is_empty() {
            // prost notices some damage only after it has decoded what follows, so none may pass.
            let Some((number, value)) = fields::next_field(&mut message) else {
                return Err(Invalid::new("request", "is not a valid protobuf message"));
            };
            let cost = costs.iter().find(|cost| cost.number == number);
            let cost = cost.unwrap_or(&UNKNOWN_FIELD);
            let is_first = previous.replace(number) != Some(number);
            *total += if is_first { cost.first } else { cost.further };
            if let Value::Bytes(bytes) = value {
                cost.contents.add_up(bytes, levels, total)?;
            }
            if *total > DECODED_BYTES {
                let cause = format!("would pass the limit of {DECODED_BYTES} bytes once decoded");
                return Err(Invalid::new("request", cause));
            }
        }
        Ok(())
    }
}

/// The bytes that a field adds to its message each time that it occurs.
struct FieldCost {
    number: u32,
    first: usize,
    further: usize,
    contents: Contents,
}

const UNKNOWN_FIELD: FieldCost = FieldCost {
    number: 0,
    first: WORD_BYTES,
    further: WORD_BYTES,
    contents: Contents::Skipped,
};

/// What the bytes of a field are, if it comes with a length.
enum Contents {
    Skipped,
    /// Text, bytes, or packed numbers of a fixed width.
    Copied,
    PackedIntegers,
    Message(Footprint),
}

impl Contents {
    fn add_up(&self, bytes: &[u8], levels: usize, total: &mut usize) -> Result<(), Invalid> {
        match self {
            Self::Skipped => {}
            Self::Copied => *total += ALLOCATION_BYTES + bytes.len(),
            Self::PackedIntegers => {
                // Only the last byte of an integer has its top bit clear.
                let count = bytes.iter().filter(|byte| **byte < 0x80).count();
                *total += with_spare_room(WORD_BYTES) * count;
            }
            Self::Message(_) if levels == 0 => {
                let cause = format!("is nested deeper than the limit of {LEVELS} messages");
                return Err(Invalid::new("request", cause));
            }
            Self::Message(inner) => inner.add_up(bytes, levels - 1, total)?,
        }
        Ok(())
    }
}

/// A list or a map may be half empty.
fn with_spare_room(item_bytes: usize) -> usize {
    2 * item_bytes
}

struct Layouts {
    by_name: HashMap<&'static str, Footprint>,
    /// The fields of each message. A `Footprint` is a position in this list.
    costs: Vec<Vec<FieldCost>>,
}

impl Layouts {
    fn load() -> Self {
        let messages: Vec<_> = fields::messages().iter().collect();
        let mut by_name = HashMap::new();
        for (position, (name, _)) in messages.iter().enumerate() {
            by_name.insert(name.as_str(), Footprint(position));
        }

        let mut costs = Vec::new();
        for (_, message) in messages {
            let fields = message.field.iter();
            costs.push(fields.map(|field| field_cost(field, &by_name)).collect());
        }
        Self { by_name, costs }
    }
}

fn field_cost(field: &FieldDescriptorProto, by_name: &HashMap<&str, Footprint>) -> FieldCost {
    let contents = match field.r#type() {
        Type::Message => Contents::Message(by_name[type_name(field)]),
        Type::String | Type::Bytes | Type::Double | Type::Float => Contents::Copied,
        Type::Fixed32 | Type::Fixed64 | Type::Sfixed32 | Type::Sfixed64 => Contents::Copied,
        _ => Contents::PackedIntegers,
    };
    let (first, further) = if field.label() == Label::Repeated {
        let is_map = message_of(field).is_some_and(is_map_entry);
        let first_items = if is_map {
            FIRST_MAP_ENTRIES
        } else {
            FIRST_LIST_ITEMS
        };
        let item_bytes = value_bytes(field).max(WORD_BYTES);
        (first_items * item_bytes, with_spare_room(item_bytes))
    } else {
        // A single value is inside its message, which has been counted.
        (WORD_BYTES, WORD_BYTES)
    };
    FieldCost {
        number: field.number() as u32,
        first,
        further,
        contents,
    }
}

/// The size of a message's struct, whether or not its fields are set.
fn struct_bytes(message: &DescriptorProto) -> usize {
    let mut total = 0;
    let mut largest_by_oneof = vec![0; message.oneof_decl.len()];
    for field in &message.field {
        let bytes = match (field.label(), field.r#type()) {
            (Label::Repeated, _) => HANDLE_BYTES,
            (_, Type::Message) => WORD_BYTES + value_bytes(field),
            _ => value_bytes(field),
        };
        match field.oneof_index {
            Some(oneof) => {
                let largest = &mut largest_by_oneof[oneof as usize];
                *largest = (WORD_BYTES + bytes).max(*largest);
            }
            None => total += bytes,
        }
    }
    total + largest_by_oneof.iter().sum::<usize>()
}

/// The size of one of a field's values, without what it points to.
fn value_bytes(field: &FieldDescriptorProto) -> usize {
    match field.r#type() {
        Type::String | Type::Bytes => HANDLE_BYTES,
        _ => message_of(field).map_or(WORD_BYTES, struct_bytes),
    }
}

fn type_name(field: &FieldDescriptorProto) -> &str {
    field.type_name().trim_start_matches('.')
}

fn message_of(field: &FieldDescriptorProto) -> Option<&'static DescriptorProto> {
    fields::messages().get(type_name(field))
}

fn is_map_entry(message: &DescriptorProto) -> bool {
    let options = message.options.as_ref();
    options.is_some_and(|options| options.map_entry())
}

#[cfg(test)]
mod tests {
    use prost::{Message, Name, encoding::encode_varint};

    use super::*;
    use crate::wire::pb;

    fn measure<M: Name>(bytes: &[u8]) -> Result<usize, Invalid> {
        LAYOUTS.by_name[M::full_name().as_str()].decoded_bytes(bytes)
    }

    fn field(number: u8, contents: &[u8]) -> Vec<u8> {
        let mut bytes = vec![number << 3 | 2];
        encode_varint(contents.len() as u64, &mut bytes);
        bytes.extend(contents);
        bytes
    }

    /// A `GetBestRequest` whose key is this encoded `Value`.
    fn with_key(value: &[u8]) -> Vec<u8> {
        field(1, &field(2, value))
    }

    #[test]
    fn a_struct_is_counted_at_its_real_size_or_a_little_more() {
        fn check<M: Name>() {
            let counted = struct_bytes(&fields::messages()[&M::full_name()]);
            let real = size_of::<M>();
            assert!((real..2 * real).contains(&counted), "{}", M::NAME);
        }
        check::<pb::SubmitItem>();
        check::<pb::GetBestRequest>();
        check::<pb::Tensor>();
        check::<pb::OrderStep>();
    }

    #[test]
    fn packed_integers_count_at_their_width_in_memory() {
        let request = pb::ImportLogRequest {
            held_renewals: vec![1; 1000],
            ..Default::default()
        };
        let counted = measure::<pb::ImportLogRequest>(&request.encode_to_vec());
        assert!(counted.unwrap() >= 1000 * size_of::<i64>());
    }

    #[test]
    fn a_small_map_deep_in_a_request_counts_as_a_whole_node() {
        let object = field(1, &field(5, &field(1, b"")));
        let counted = measure::<pb::GetBestRequest>(&with_key(&field(6, &object.repeat(100))));
        let entry_bytes = size_of::<(String, prost_types::Value)>();
        assert!(counted.unwrap() >= 100 * FIRST_MAP_ENTRIES * entry_bytes);

        let refused = measure::<pb::GetBestRequest>(&with_key(&field(6, &object.repeat(200_000))));
        let cause = refused.unwrap_err().cause;
        assert!(cause.contains(&DECODED_BYTES.to_string()), "{cause}");
    }

    #[test]
    fn it_refuses_the_same_depths_as_prost() {
        let mut value = Vec::new();
        for depth in 0..LEVELS {
            let request = with_key(&value);
            let decoded = pb::GetBestRequest::decode(&*request);
            let counted = measure::<pb::GetBestRequest>(&request);
            assert_eq!(counted.is_ok(), decoded.is_ok(), "{depth}");
            value = field(6, &field(1, &value));
        }
    }

    #[test]
    fn a_field_that_runs_past_the_end_of_its_message_hides_nothing() {
        let mut request = with_key(&field(6, &field(1, b"").repeat(10)));
        // The workload now ends right after the length of its key.
        request[1] = 2;
        let cause = measure::<pb::GetBestRequest>(&request).unwrap_err().cause;
        assert_eq!(cause, "is not a valid protobuf message");
    }
}
