//! The values of a decoded pickle.
//!
//! They refer to each other by index, so a value can be shared, and can even hold itself. Whatever
//! walks them must limit its depth and its output.

use std::string::FromUtf8Error;

/// An index into a pickle's nodes.
pub type NodeId = usize;

pub enum PickleNode {
    None,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    /// `Ok` if they are UTF-8. That is checked once here, and not at each use of a shared value.
    Bytes(Result<String, FromUtf8Error>),
    /// A list, a tuple or a set.
    Items(Vec<NodeId>),
    /// Keys and values in turn.
    Dict(Vec<NodeId>),
    /// `module.name`
    Class(String),
    /// The result of calling a class.
    Object {
        class: NodeId,
        arguments: NodeId,
        /// The attributes that were set on it afterwards.
        state: Option<NodeId>,
        /// The keys and values, in turn, that were set on it afterwards.
        pairs: Vec<NodeId>,
    },
}
