//! Reads and writes Python's pickles as plain data.
//!
//! Nothing is ever imported or called. A class is only a name, and an object is only that name
//! with arguments, so a hostile pickle can run no code.

mod decode;
mod encode;
mod literal;
mod node;
mod opcode;
mod value;

pub use encode::Encoder;
pub use value::{Pickle, PickleValue};

use super::FormatError;
use crate::model::limits::JSON_DEPTH;

fn check_depth(depth: usize) -> Result<(), FormatError> {
    if depth > JSON_DEPTH {
        return Err(format!("it is nested deeper than the limit of {JSON_DEPTH}").into());
    }
    Ok(())
}
