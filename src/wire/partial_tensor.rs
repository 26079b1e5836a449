//! Fills in a tensor that is attached as only a shape, or as only a descriptor.
//!
//! No field that the caller set is changed.

use super::{
    pb::{self, attr_def},
    tensor::add_ge_fields,
};
use crate::model::descriptor::{DataType, Descriptor, FORMAT_NUMBER_ATTR, TensorFormat, View};

/// The attribute that Graph Engine (GE) reads in place of a descriptor's `dtype`.
const DTYPE_OVERRIDE_ATTR: &str = "__tensor_desc_data_type__";

pub fn completed(mut tensor: pb::Tensor) -> pb::Tensor {
    let has_shape = !tensor.shape.is_empty();
    // No extents mean a scalar only if there is a type. Otherwise the tensor is just a name.
    let has_dtype = !tensor.dtype.is_empty() || !tensor.ge_dtype.is_empty();
    match &tensor.tensor_descriptor {
        Some(descriptor) if !has_shape => {
            let storage = storage_in_descriptor(descriptor);
            let layout = layout_in_descriptor(descriptor, storage.format);
            add_ge_fields(&mut tensor, &storage);
            add_tuner_fields(&mut tensor, storage, layout);
        }
        None if has_shape || has_dtype => {
            let storage = storage_in_fields(&tensor);
            add_ge_fields(&mut tensor, &storage);
            tensor.tensor_descriptor = Some(Descriptor::of_stored(storage).into());
        }
        _ => {}
    }
    tensor
}

fn add_tuner_fields(tensor: &mut pb::Tensor, storage: View, layout: String) {
    tensor.shape = storage.shape;
    if tensor.dtype.is_empty() {
        tensor.dtype = storage.dtype.tuner_spelling().unwrap_or_default().into();
    }
    if tensor.layout.is_empty() {
        tensor.layout = layout;
    }
}

/// Reads a descriptor as GE does: an attribute wins over the field that it mirrors.
fn storage_in_descriptor(descriptor: &pb::TensorDescriptor) -> View {
    let format = match int_attr(descriptor, FORMAT_NUMBER_ATTR) {
        Some(number) => TensorFormat::of_number(number),
        None => TensorFormat::of_text(&descriptor.layout),
    };
    let dtype = match int_attr(descriptor, DTYPE_OVERRIDE_ATTR) {
        Some(number) => DataType::of_override(number),
        None => DataType::of_proto_number(descriptor.dtype),
    };
    View {
        shape: descriptor.shape.clone().unwrap_or_default().dim,
        format: format.unwrap_or(TensorFormat::RESERVED),
        dtype: dtype.unwrap_or(DataType::UNDEFINED),
    }
}

/// The format's spelling, or the descriptor's own text for a layout that GE has no name for.
fn layout_in_descriptor(descriptor: &pb::TensorDescriptor, format: TensorFormat) -> String {
    if format == TensorFormat::RESERVED {
        return descriptor.layout.clone();
    }
    format.to_string()
}

fn int_attr(descriptor: &pb::TensorDescriptor, name: &str) -> Option<i64> {
    match descriptor.attr.get(name)?.value {
        Some(attr_def::Value::I(number)) => Some(number),
        _ => None,
    }
}

/// Reads a tensor's own fields. GE's names win over the tuner's.
fn storage_in_fields(tensor: &pb::Tensor) -> View {
    let shape = tensor.shape.clone();
    let dtype = match tensor.ge_dtype.as_str() {
        "" => DataType::of_text(&tensor.dtype),
        name => DataType::of_text(name),
    };
    let dtype = dtype.unwrap_or(DataType::UNDEFINED);
    let named = |name: &str| TensorFormat::of_text(name)?.fitted_to(&shape, dtype);
    let layout = &tensor.layout;
    let format = match tensor.ge_format.as_str() {
        "" => TensorFormat::of_tvm(layout, &shape, dtype).or_else(|| named(layout)),
        name => named(name),
    };
    View {
        shape,
        format: format.unwrap_or(TensorFormat::RESERVED),
        dtype,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_shape(shape: &[i64], dtype: &str, layout: &str) -> pb::Tensor {
        pb::Tensor {
            shape: shape.into(),
            dtype: dtype.into(),
            layout: layout.into(),
            ..Default::default()
        }
    }

    fn format_number(tensor: pb::Tensor) -> Option<i64> {
        let descriptor = completed(tensor).tensor_descriptor?;
        int_attr(&descriptor, FORMAT_NUMBER_ATTR)
    }

    #[test]
    fn a_layout_is_read_in_either_spelling_if_the_shape_can_be_in_it() {
        let number = |shape: &[i64], layout| format_number(with_shape(shape, "float16", layout));
        assert_eq!(number(&[], ""), Some(2));
        assert_eq!(number(&[3, 3, 8, 8], "HWIO"), Some(16));
        assert_eq!(number(&[8, 1000], "FORMAT_NCHW"), Some(0));
        assert_eq!(number(&[63, 1, 16, 16], "FRACTAL_NZ"), Some(29));
        assert_eq!(number(&[-2], "FRACTAL_NZ"), Some(29));
        assert_eq!(number(&[1, 2, 7, 7, 8], "NC1HWC0"), Some(67_108_867));
        // 40 is FORMAT_RESERVED.
        assert_eq!(number(&[1, 32, 16, 16], "NC1HWC0"), Some(40));
        assert_eq!(number(&[64, 64], "FRACTAL_NZ"), Some(40));
        assert_eq!(number(&[8, 8, 3, 3], "IOHW"), Some(40));
    }

    #[test]
    fn the_callers_fields_are_kept_and_ges_names_win() {
        let tensor = completed(pb::Tensor {
            ge_dtype: "DT_INT8".into(),
            ge_format: "NHWC".into(),
            byte_size: Some(64),
            ..with_shape(&[1, 2, 3, 4], "char", "channels_last")
        });
        assert_eq!(tensor.dtype, "char");
        assert_eq!(tensor.layout, "channels_last");
        assert_eq!(tensor.byte_size, Some(64));
        let descriptor = tensor.tensor_descriptor.unwrap();
        assert_eq!(descriptor.dtype(), pb::DataType::Int8);
        assert_eq!(descriptor.layout, "NHWC");
    }

    #[test]
    fn a_size_that_is_unknown_or_overflows_is_unset() {
        for shape in [&[-1, 4][..], &[-2], &[i64::MAX, 2]] {
            let tensor = completed(with_shape(shape, "float16", ""));
            assert_eq!(tensor.byte_size, None);
            assert_eq!(tensor.tensor_descriptor.unwrap().shape.unwrap().dim, shape);
        }
    }

    fn read(layout: &str, attrs: &[(&str, i64)]) -> [String; 4] {
        let attrs = attrs.iter().map(|&(name, number)| {
            let value = Some(attr_def::Value::I(number));
            (name.into(), pb::AttrDef { value })
        });
        let tensor = completed(pb::Tensor {
            tensor_descriptor: Some(pb::TensorDescriptor {
                dtype: pb::DataType::Float.into(),
                layout: layout.into(),
                attr: attrs.collect(),
                ..Default::default()
            }),
            ..Default::default()
        });
        [
            tensor.dtype,
            tensor.ge_dtype,
            tensor.layout,
            tensor.ge_format,
        ]
    }

    #[test]
    fn a_descriptor_is_read_as_ge_reads_it() {
        assert_eq!(read("NHWC", &[]), ["float32", "DT_FLOAT", "NHWC", "NHWC"]);
        assert_eq!(read("NCHW16c", &[]), ["float32", "DT_FLOAT", "NCHW16c", ""]);
        let overrides = [(FORMAT_NUMBER_ATTR, 1028), (DTYPE_OVERRIDE_ATTR, 13)];
        assert_eq!(
            read("NHWC", &overrides),
            ["DT_DUAL", "DT_DUAL", "FRACTAL_Z:4", "FRACTAL_Z:4"]
        );
    }
}
