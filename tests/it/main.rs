//! Tests of the real binary, as its users meet it. They are one program, so that they link once.

mod best;
mod fleet;
mod formats;
mod history;
mod operations;
mod records;
mod support;
mod tensors;
