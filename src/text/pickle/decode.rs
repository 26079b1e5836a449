//! The pickle machine for protocols 0 to 5, without the opcodes that reach outside the data.

use std::collections::HashMap;

use super::value::{Id, Node};
use crate::{model::limits::NAME_BYTES, text::FormatError};

const CUT_SHORT: &str = "the pickle is cut short";
const EMPTY_STACK: &str = "the pickle takes a value that is not there";

pub fn run(bytes: &[u8]) -> Result<(Vec<Node>, Id), FormatError> {
    let mut machine = Machine {
        bytes,
        nodes: Vec::new(),
        stack: Vec::new(),
        marks: Vec::new(),
        memo: HashMap::new(),
    };
    loop {
        match machine.array()? {
            [b'.'] => return machine.pop().map(|root| (machine.nodes, root)),
            [opcode] => machine.step(opcode)?,
        }
    }
}

struct Machine<'a> {
    bytes: &'a [u8],
    nodes: Vec<Node>,
    stack: Vec<Id>,
    /// Heights of the stack.
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
}

impl<'a> Machine<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], FormatError> {
        Ok(self.bytes.split_off(..count).ok_or(CUT_SHORT)?)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], FormatError> {
        Ok(self.take(N)?.try_into()?)
    }

    /// A little-endian number of `width` bytes.
    fn unsigned(&mut self, width: usize) -> Result<usize, FormatError> {
        Ok(self
            .take(width)?
            .iter()
            .rfold(0u64, |number, byte| number << 8 | u64::from(*byte))
            .try_into()?)
    }

    /// Bytes that are led by their count.
    fn counted(&mut self, width: usize) -> Result<&'a [u8], FormatError> {
        let count = self.unsigned(width)?;
        self.take(count)
    }

    fn line(&mut self) -> Result<&'a [u8], FormatError> {
        let length = memchr::memchr(b'\n', self.bytes).ok_or(CUT_SHORT)?;
        Ok(&self.take(length + 1)?[..length])
    }

    fn text_line(&mut self) -> Result<&'a str, FormatError> {
        Ok(str::from_utf8(self.line()?)?)
    }

    fn text(&mut self, width: usize) -> Result<Node, FormatError> {
        Ok(Node::Text(
            String::from_utf8_lossy(self.counted(width)?).into(),
        ))
    }

    fn top(&self) -> Result<Id, FormatError> {
        let floor = self.marks.last().copied().unwrap_or(0);
        Ok(*self.stack[floor..].last().ok_or(EMPTY_STACK)?)
    }

    fn pop(&mut self) -> Result<Id, FormatError> {
        let top = self.top()?;
        self.stack.pop();
        Ok(top)
    }

    /// The top `count` values, in the order in which they were pushed.
    fn pop_many(&mut self, count: usize) -> Result<Vec<Id>, FormatError> {
        let mut ids = (0..count)
            .map(|_| self.pop())
            .collect::<Result<Vec<_>, _>>()?;
        ids.reverse();
        Ok(ids)
    }

    fn pop_marked(&mut self) -> Result<Vec<Id>, FormatError> {
        Ok(self.stack.split_off(
            self.marks
                .pop()
                .ok_or("the pickle closes a group that is not open")?,
        ))
    }

    /// Opcodes are written as the letters by which Python's `pickle.py` defines them.
    fn step(&mut self, opcode: u8) -> Result<(), FormatError> {
        let node = match opcode {
            b'N' => Node::None,
            0x88 | 0x89 => Node::Bool(opcode == 0x88),
            b'K' => Node::Integer(self.unsigned(1)? as i128),
            b'M' => Node::Integer(self.unsigned(2)? as i128),
            b'J' => Node::Integer(i32::from_le_bytes(self.array()?).into()),
            0x8a => long(self.counted(1)?)?,
            0x8b => long(self.counted(4)?)?,
            b'I' | b'L' => match self.text_line()? {
                "00" => Node::Bool(false),
                "01" => Node::Bool(true),
                digits => Node::Integer(digits.trim_end_matches('L').parse()?),
            },
            b'G' => Node::Float(f64::from_be_bytes(self.array()?)),
            b'F' => Node::Float(self.text_line()?.parse()?),
            0x8c => self.text(1)?,
            b'X' => self.text(4)?,
            0x8d => self.text(8)?,
            b'V' => Node::Text(raw_unicode(self.line()?)),
            b'C' | b'U' => Node::Bytes(String::from_utf8(self.counted(1)?.into())),
            b'B' | b'T' => Node::Bytes(String::from_utf8(self.counted(4)?.into())),
            0x8e | 0x96 => Node::Bytes(String::from_utf8(self.counted(8)?.into())),
            b'S' => Node::Bytes(String::from_utf8(string_literal(self.line()?)?)),
            b')' | b']' | 0x8f => Node::Items(Vec::new()),
            0x85..=0x87 => Node::Items(self.pop_many(usize::from(opcode - 0x84))?),
            b't' | b'l' | 0x91 => Node::Items(self.pop_marked()?),
            b'}' => Node::Dict(Vec::new()),
            b'd' => Node::Dict(even(self.pop_marked()?)?),
            b'c' => class(self.text_line()?, self.text_line()?)?,
            0x93 => {
                let (name, module) = (self.pop()?, self.pop()?);
                let (Node::Text(module), Node::Text(name)) =
                    (&self.nodes[module], &self.nodes[name])
                else {
                    return Err("the pickle names a class by something that is not text".into());
                };
                class(module, name)?
            }
            b'R' | 0x81 | 0x92 => {
                let parts = self.pop_many(if opcode == 0x92 { 3 } else { 2 })?;
                Node::Object {
                    class: parts[0],
                    arguments: parts[1],
                    state: None,
                    pairs: Vec::new(),
                }
            }
            _ => return self.rearrange(opcode),
        };
        self.stack.push(self.nodes.len());
        self.nodes.push(node);
        Ok(())
    }

    /// The opcodes that make no new value.
    fn rearrange(&mut self, opcode: u8) -> Result<(), FormatError> {
        match opcode {
            0x80 => _ = self.take(1)?,
            0x95 => _ = self.take(8)?,
            b'(' => self.marks.push(self.stack.len()),
            b'0' => _ = self.pop()?,
            b'1' => _ = self.pop_marked()?,
            b'2' => self.stack.push(self.top()?),
            0x94 => _ = self.memo.insert(self.memo.len(), self.top()?),
            b'p' | b'q' | b'r' => {
                let slot = self.slot(opcode - b'p')?;
                self.memo.insert(slot, self.top()?);
            }
            b'g' | b'h' | b'j' => {
                let slot = self.slot(opcode - b'g')?;
                self.stack.push(
                    *self
                        .memo
                        .get(&slot)
                        .ok_or("the pickle recalls a value that it never stored")?,
                );
            }
            b'a' | b'e' | 0x90 | b's' | b'u' | b'b' => self.fill(opcode)?,
            _ => {
                return Err(format!(
                    "the pickle has the opcode {opcode:#04x}, which plain data never need"
                )
                .into());
            }
        }
        Ok(())
    }

    /// A memo slot, which each family of opcodes writes first as text, then as one byte, then as four.
    fn slot(&mut self, spelling: u8) -> Result<usize, FormatError> {
        match spelling {
            0 => Ok(self.text_line()?.parse()?),
            1 => self.unsigned(1),
            _ => self.unsigned(4),
        }
    }

    fn fill(&mut self, opcode: u8) -> Result<(), FormatError> {
        let values = match opcode {
            b'a' | b'b' => self.pop_many(1)?,
            b's' => self.pop_many(2)?,
            _ => self.pop_marked()?,
        };
        let top = self.top()?;
        match (opcode, &mut self.nodes[top]) {
            (b'b', Node::Object { state, .. }) => *state = values.first().copied(),
            (b's' | b'u', Node::Dict(pairs) | Node::Object { pairs, .. }) => {
                pairs.extend(even(values)?)
            }
            (b'a' | b'e' | 0x90, Node::Items(items)) => items.extend(values),
            // A subclass of list, such as an exception may carry. Nothing looks inside one.
            (b'a' | b'e', Node::Object { .. }) => {}
            _ => return Err("the pickle adds to a value of the wrong type".into()),
        }
        Ok(())
    }
}

fn even(pairs: Vec<Id>) -> Result<Vec<Id>, FormatError> {
    if pairs.len().is_multiple_of(2) {
        Ok(pairs)
    } else {
        Err("the pickle has a key with no value".into())
    }
}

fn class(module: &str, name: &str) -> Result<Node, FormatError> {
    if module.len() + name.len() > NAME_BYTES {
        return Err(
            format!("the pickle has a class name over the limit of {NAME_BYTES} bytes").into(),
        );
    }
    // A dot in the name reaches into an object. Marking it keeps that apart from a class in a deeper module.
    Ok(Node::Class(format!("{module}.{}", name.replace('.', ":"))))
}

/// Little-endian two's complement.
fn long(bytes: &[u8]) -> Result<Node, FormatError> {
    let mut wide = [if bytes.last().is_some_and(|last| *last >= 0x80) {
        0xff
    } else {
        0
    }; 16];
    wide.get_mut(..bytes.len())
        .ok_or("the pickle has an integer of over 128 bits")?
        .copy_from_slice(bytes);
    Ok(Node::Integer(i128::from_le_bytes(wide)))
}

fn hex_digits(bytes: &[u8], count: usize) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(bytes.get(..count)?).ok()?, 16).ok()
}

/// Latin-1 with `\uXXXX` and `\UXXXXXXXX`.
fn raw_unicode(mut bytes: &[u8]) -> String {
    let mut text = String::new();
    while let [first, rest @ ..] = bytes {
        let digits = match bytes {
            [b'\\', b'u', ..] => 4,
            [b'\\', b'U', ..] => 8,
            _ => 0,
        };
        let escaped = rest.get(1..).and_then(|rest| hex_digits(rest, digits));
        text.push(escaped.map_or((*first).into(), |code| {
            char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
        }));
        bytes = if escaped.is_some() {
            &rest[1 + digits..]
        } else {
            rest
        };
    }
    text
}

/// Python 2's `repr` of a string.
fn string_literal(literal: &[u8]) -> Result<Vec<u8>, FormatError> {
    let ([b'\'', inside @ .., b'\''] | [b'"', inside @ .., b'"']) = literal else {
        return Err("the pickle has a string without its quotes".into());
    };
    let (mut rest, mut bytes) = (inside, Vec::new());
    while let [first, ..] = rest {
        let (byte, length) = match rest {
            [b'\\', b'x', digits @ ..] => (
                hex_digits(digits, 2).ok_or("the pickle has a bad escape")? as u8,
                4,
            ),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', other, ..] => (*other, 2),
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    Ok(bytes)
}
