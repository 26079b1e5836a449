//! Python's pickle as plain data. Nothing is ever called: a class is a name, and a call is that name with arguments.

mod decode;
mod encode;
mod value;

pub use encode::Encoder;
pub use value::{Pickle, PickleValue};
