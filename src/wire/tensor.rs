//! Tensors and their descriptors as messages. A descriptor encodes as Graph Engine (GE) writes it.

use super::pb::{
    self,
    attr_def::{
        self, ListListFloat, ListListInt, ListValue, list_list_float::ListFloat,
        list_list_int::ListInt, list_value::ListValueType,
    },
};
use crate::model::{
    Tensor,
    descriptor::{Attr, DataType, Descriptor, TensorFormat, View},
};

/// A tensor in its tuner's spelling only.
pub fn plain(tensor: &Tensor) -> pb::Tensor {
    pb::Tensor {
        name: tensor.name.clone(),
        shape: tensor.shape.clone(),
        dtype: tensor.dtype.clone(),
        layout: tensor.layout.clone(),
        ..Default::default()
    }
}

/// A tensor with the descriptor that follows from it.
pub fn described(tensor: &Tensor) -> pb::Tensor {
    with_descriptor(tensor, Descriptor::of_tensor(tensor))
}

pub fn with_descriptor(tensor: &Tensor, descriptor: Descriptor) -> pb::Tensor {
    let mut message = plain(tensor);
    add_ge_fields(&mut message, &descriptor.storage);
    message.tensor_descriptor = Some(descriptor.into());
    message
}

/// Sets GE's names for the type and the format, and the size, where the message lacks them.
pub(super) fn add_ge_fields(tensor: &mut pb::Tensor, storage: &View) {
    if tensor.ge_dtype.is_empty() {
        tensor.ge_dtype = storage.dtype.defined_spelling().unwrap_or_default().into();
    }
    // GE's reserved format stands for a layout that it has no name for.
    if tensor.ge_format.is_empty() && storage.format != TensorFormat::RESERVED {
        tensor.ge_format = storage.format.to_string();
    }
    if tensor.byte_size.is_none() {
        tensor.byte_size = storage.byte_size().ok().flatten();
    }
}

/// Keeps only the tuner's own spelling.
impl From<pb::Tensor> for Tensor {
    fn from(tensor: pb::Tensor) -> Self {
        Self {
            name: tensor.name,
            shape: tensor.shape,
            dtype: tensor.dtype,
            layout: tensor.layout,
        }
    }
}

impl From<Descriptor> for pb::TensorDescriptor {
    fn from(descriptor: Descriptor) -> Self {
        let Descriptor { storage, attrs } = descriptor;
        let attrs = attrs.into_iter().map(|(name, attr)| {
            let value = Some(attr.into());
            (name, pb::AttrDef { value })
        });
        Self {
            dtype: storage.dtype.proto_number(),
            shape: Some(pb::ShapeDef { dim: storage.shape }),
            layout: storage.format.to_string(),
            attr: attrs.collect(),
            device_type: "NPU".into(),
            ..Default::default()
        }
    }
}

impl From<Attr> for attr_def::Value {
    fn from(attr: Attr) -> Self {
        match attr {
            Attr::Int(integer) => Self::I(integer),
            Attr::Float(float) => Self::F(float),
            Attr::Bool(flag) => Self::B(flag),
            Attr::String(text) => Self::S(text.into()),
            Attr::Dtype(dtype) => Self::Dt(dtype.cpp_number()),
            Attr::Ints(integers) => Self::List(ListValue {
                i: integers,
                ..empty_list(ListValueType::Int)
            }),
            Attr::Floats(floats) => Self::List(ListValue {
                f: floats,
                ..empty_list(ListValueType::Float)
            }),
            Attr::Bools(flags) => Self::List(ListValue {
                b: flags,
                ..empty_list(ListValueType::Bool)
            }),
            Attr::Strings(texts) => Self::List(ListValue {
                s: texts.into_iter().map(Into::into).collect(),
                ..empty_list(ListValueType::String)
            }),
            Attr::Dtypes(dtypes) => Self::List(ListValue {
                dt: dtypes.into_iter().map(DataType::cpp_number).collect(),
                ..empty_list(ListValueType::DataType)
            }),
            Attr::IntLists(rows) => {
                let rows = rows.into_iter().map(|row| ListInt { list_i: row });
                Self::ListListInt(ListListInt {
                    list_list_i: rows.collect(),
                })
            }
            Attr::FloatLists(rows) => {
                let rows = rows.into_iter().map(|row| ListFloat { list_f: row });
                Self::ListListFloat(ListListFloat {
                    list_list_f: rows.collect(),
                })
            }
        }
    }
}

fn empty_list(item_type: ListValueType) -> ListValue {
    ListValue {
        val_type: item_type.into(),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    fn kernel(dtype: &str, layout: &str) -> pb::Tensor {
        described(&Tensor {
            name: "kernel".into(),
            shape: vec![8, 4, 3, 3],
            dtype: dtype.into(),
            layout: layout.into(),
        })
    }

    #[test]
    fn what_ge_lacks_keeps_its_spelling_and_is_not_guessed() {
        let known = kernel("float32", "OIHW");
        assert_eq!(known.layout, "OIHW");
        assert_eq!(known.ge_format, "NCHW");
        assert_eq!(known.ge_dtype, "DT_FLOAT");
        assert_eq!(known.byte_size, Some(1152));

        let odd = kernel("float32x4", "IOHW");
        assert_eq!(odd.layout, "IOHW");
        assert_eq!(odd.dtype, "float32x4");
        assert_eq!(odd.ge_format, "");
        assert_eq!(odd.ge_dtype, "");
        assert_eq!(odd.byte_size, None);
        let descriptor = odd.tensor_descriptor.unwrap();
        assert_eq!(descriptor.layout, "FORMAT_RESERVED");
        assert_eq!(descriptor.dtype(), pb::DataType::Unspecified);
    }

    fn field(number: u32, body: Vec<u8>) -> Vec<u8> {
        let mut bytes = Vec::new();
        prost::encoding::bytes::encode(number, &body, &mut bytes);
        bytes
    }

    #[test]
    fn parts_that_we_do_not_read_pass_through() {
        // Attribute "a" holds a descriptor that holds attribute "a", and so on, 500 deep.
        let mut bytes = Vec::new();
        for _ in 0..500 {
            let name = field(1, b"a".into());
            let value = field(2, field(11, bytes));
            bytes = field(5, [name, value].concat());
        }
        let empty_attr_groups = field(6, Vec::new());
        bytes.extend(empty_attr_groups);

        let descriptor = pb::TensorDescriptor::decode(&*bytes).unwrap();
        assert_eq!(descriptor.encode_to_vec(), bytes);
    }
}
