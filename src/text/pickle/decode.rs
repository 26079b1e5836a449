//! Runs a pickle of protocol 0 to 5, and refuses the opcodes that reach outside its data.
//!
//! A pickle is a program for a stack machine. Each opcode makes at most one node, so memory stays
//! in proportion to the input.

use std::collections::HashMap;

use super::{
    literal,
    node::{NodeId, PickleNode},
    opcode::*,
};
use crate::{model::limits::NAME_BYTES, text::FormatError};

const CUT_SHORT: &str = "the pickle is cut short";
const EMPTY_STACK: &str = "the pickle takes a value that is not there";

/// All the nodes of a pickle, and the one that is its value.
pub fn run(bytes: &[u8]) -> Result<(Vec<PickleNode>, NodeId), FormatError> {
    let mut unpickler = Unpickler {
        unread: bytes,
        ..Unpickler::default()
    };
    loop {
        let [opcode] = unpickler.read_array()?;
        if opcode == STOP {
            let root = unpickler.pop()?;
            return Ok((unpickler.nodes, root));
        }
        unpickler.step(opcode)?;
    }
}

#[derive(Default)]
struct Unpickler<'a> {
    unread: &'a [u8],
    nodes: Vec<PickleNode>,
    stack: Vec<NodeId>,
    /// The height of the stack at each `MARK` whose group is still open.
    marks: Vec<usize>,
    /// The values that the pickle has put aside, by slot, to use them again.
    memo: HashMap<usize, NodeId>,
}

/// What the opcodes do.
impl Unpickler<'_> {
    fn step(&mut self, opcode: u8) -> Result<(), FormatError> {
        match opcode {
            // The protocol's number and a frame's length are not needed to read what follows.
            PROTO => _ = self.read(1)?,
            FRAME => _ = self.read(8)?,
            MARK => self.marks.push(self.stack.len()),
            POP => _ = self.pop()?,
            POP_MARK => _ = self.pop_group()?,
            DUP => self.stack.push(self.top()?),
            MEMOIZE | PUT | BINPUT | LONG_BINPUT => {
                let slot = self.memo_slot(opcode)?;
                self.memo.insert(slot, self.top()?);
            }
            GET | BINGET | LONG_BINGET => {
                let slot = self.memo_slot(opcode)?;
                let Some(stored) = self.memo.get(&slot) else {
                    return Err("the pickle recalls a value that it never stored".into());
                };
                self.stack.push(*stored);
            }
            APPEND | APPENDS | ADDITEMS | SETITEM | SETITEMS | BUILD => self.add_to_top(opcode)?,
            _ => {
                let node = self.new_node(opcode)?;
                self.stack.push(self.nodes.len());
                self.nodes.push(node);
            }
        }
        Ok(())
    }

    fn new_node(&mut self, opcode: u8) -> Result<PickleNode, FormatError> {
        let node = match opcode {
            NONE => PickleNode::None,
            NEWTRUE => PickleNode::Bool(true),
            NEWFALSE => PickleNode::Bool(false),
            BININT1 => PickleNode::Integer(self.read_unsigned(1)? as i128),
            BININT2 => PickleNode::Integer(self.read_unsigned(2)? as i128),
            BININT => PickleNode::Integer(i32::from_le_bytes(self.read_array()?).into()),
            LONG1 => PickleNode::Integer(literal::long(self.read_counted(1)?)?),
            LONG4 => PickleNode::Integer(literal::long(self.read_counted(4)?)?),
            INT | LONG => match self.read_text_line()? {
                "00" => PickleNode::Bool(false),
                "01" => PickleNode::Bool(true),
                digits => PickleNode::Integer(digits.trim_end_matches('L').parse()?),
            },
            BINFLOAT => PickleNode::Float(f64::from_be_bytes(self.read_array()?)),
            FLOAT => PickleNode::Float(self.read_text_line()?.parse()?),

            SHORT_BINUNICODE => text_node(self.read_counted(1)?),
            BINUNICODE => text_node(self.read_counted(4)?),
            BINUNICODE8 => text_node(self.read_counted(8)?),
            UNICODE => PickleNode::Text(literal::raw_unicode(self.read_line()?)),
            SHORT_BINBYTES | SHORT_BINSTRING => bytes_node(self.read_counted(1)?),
            BINBYTES | BINSTRING => bytes_node(self.read_counted(4)?),
            BINBYTES8 | BYTEARRAY8 => bytes_node(self.read_counted(8)?),
            STRING => bytes_node(literal::quoted_bytes(self.read_line()?)?),

            EMPTY_TUPLE | EMPTY_LIST | EMPTY_SET => PickleNode::Items(Vec::new()),
            TUPLE1 => PickleNode::Items(self.pop_many(1)?),
            TUPLE2 => PickleNode::Items(self.pop_many(2)?),
            TUPLE3 => PickleNode::Items(self.pop_many(3)?),
            TUPLE | LIST | FROZENSET => PickleNode::Items(self.pop_group()?),
            EMPTY_DICT => PickleNode::Dict(Vec::new()),
            DICT => PickleNode::Dict(checked_pairs(self.pop_group()?)?),

            GLOBAL => class_node(self.read_text_line()?, self.read_text_line()?)?,
            STACK_GLOBAL => self.pop_class()?,
            REDUCE | NEWOBJ => self.pop_call()?,
            NEWOBJ_EX => {
                let _keyword_arguments = self.pop()?;
                self.pop_call()?
            }
            _ => {
                let cause =
                    format!("the pickle has the opcode {opcode:#04x}, which plain data never need");
                return Err(cause.into());
            }
        };
        Ok(node)
    }

    fn pop_class(&mut self) -> Result<PickleNode, FormatError> {
        let name = self.pop()?;
        let module = self.pop()?;
        match (&self.nodes[module], &self.nodes[name]) {
            (PickleNode::Text(module), PickleNode::Text(name)) => class_node(module, name),
            _ => Err("the pickle names a class by something that is not text".into()),
        }
    }

    fn pop_call(&mut self) -> Result<PickleNode, FormatError> {
        let arguments = self.pop()?;
        let class = self.pop()?;
        Ok(PickleNode::Object {
            class,
            arguments,
            state: None,
            pairs: Vec::new(),
        })
    }

    fn memo_slot(&mut self, opcode: u8) -> Result<usize, FormatError> {
        match opcode {
            MEMOIZE => Ok(self.memo.len()),
            PUT | GET => Ok(self.read_text_line()?.parse()?),
            BINPUT | BINGET => self.read_unsigned(1),
            _ => self.read_unsigned(4),
        }
    }

    /// Moves values from the stack into the container or the object below them.
    fn add_to_top(&mut self, opcode: u8) -> Result<(), FormatError> {
        let values = match opcode {
            APPEND | BUILD => self.pop_many(1)?,
            SETITEM => self.pop_many(2)?,
            _ => self.pop_group()?,
        };
        let top = self.top()?;
        match (opcode, &mut self.nodes[top]) {
            (BUILD, PickleNode::Object { state, .. }) => *state = values.first().copied(),
            (SETITEM | SETITEMS, PickleNode::Dict(pairs) | PickleNode::Object { pairs, .. }) => {
                pairs.extend(checked_pairs(values)?);
            }
            (APPEND | APPENDS | ADDITEMS, PickleNode::Items(items)) => items.extend(values),
            // This is a subclass of list, such as an exception may carry. Nothing looks inside one.
            (APPEND | APPENDS, PickleNode::Object { .. }) => {}
            _ => return Err("the pickle adds to a value of the wrong type".into()),
        }
        Ok(())
    }
}

/// The stack.
impl Unpickler<'_> {
    /// The top value. Those below the last mark are out of reach until its group is closed.
    fn top(&self) -> Result<NodeId, FormatError> {
        let group_start = self.marks.last().copied().unwrap_or(0);
        let top = self.stack[group_start..].last().ok_or(EMPTY_STACK)?;
        Ok(*top)
    }

    fn pop(&mut self) -> Result<NodeId, FormatError> {
        let top = self.top()?;
        self.stack.pop();
        Ok(top)
    }

    /// The top `count` values, in the order in which they were pushed.
    fn pop_many(&mut self, count: usize) -> Result<Vec<NodeId>, FormatError> {
        let mut values = Vec::with_capacity(count);
        for _ in 0..count {
            values.push(self.pop()?);
        }
        values.reverse();
        Ok(values)
    }

    /// The values that were pushed since the last mark.
    fn pop_group(&mut self) -> Result<Vec<NodeId>, FormatError> {
        let Some(group_start) = self.marks.pop() else {
            return Err("the pickle closes a group that is not open".into());
        };
        Ok(self.stack.split_off(group_start))
    }
}

/// The operands that follow an opcode.
impl<'a> Unpickler<'a> {
    fn read(&mut self, count: usize) -> Result<&'a [u8], FormatError> {
        Ok(self.unread.split_off(..count).ok_or(CUT_SHORT)?)
    }

    fn read_array<const N: usize>(&mut self) -> Result<[u8; N], FormatError> {
        Ok(self.read(N)?.try_into()?)
    }

    /// A little-endian number of `width` bytes, which is at most 8.
    fn read_unsigned(&mut self, width: usize) -> Result<usize, FormatError> {
        let mut padded = [0; size_of::<u64>()];
        padded[..width].copy_from_slice(self.read(width)?);
        Ok(u64::from_le_bytes(padded).try_into()?)
    }

    /// Bytes that follow their count, which is a number of `width` bytes.
    fn read_counted(&mut self, width: usize) -> Result<&'a [u8], FormatError> {
        let count = self.read_unsigned(width)?;
        self.read(count)
    }

    fn read_line(&mut self) -> Result<&'a [u8], FormatError> {
        let length = memchr::memchr(b'\n', self.unread).ok_or(CUT_SHORT)?;
        let with_ending = self.read(length + 1)?;
        Ok(&with_ending[..length])
    }

    fn read_text_line(&mut self) -> Result<&'a str, FormatError> {
        Ok(str::from_utf8(self.read_line()?)?)
    }
}

fn text_node(bytes: &[u8]) -> PickleNode {
    PickleNode::Text(String::from_utf8_lossy(bytes).into())
}

fn bytes_node(bytes: impl Into<Vec<u8>>) -> PickleNode {
    PickleNode::Bytes(String::from_utf8(bytes.into()))
}

fn class_node(module: &str, name: &str) -> Result<PickleNode, FormatError> {
    if module.len() + name.len() > NAME_BYTES {
        let cause = format!("the pickle has a class name over the limit of {NAME_BYTES} bytes");
        return Err(cause.into());
    }
    // A dot in the name reaches into an object. It becomes a colon, so that the result cannot pass
    // for a class in a deeper module.
    let name = name.replace('.', ":");
    Ok(PickleNode::Class(format!("{module}.{name}")))
}

fn checked_pairs(keys_and_values: Vec<NodeId>) -> Result<Vec<NodeId>, FormatError> {
    if !keys_and_values.len().is_multiple_of(2) {
        return Err("the pickle has a key with no value".into());
    }
    Ok(keys_and_values)
}
