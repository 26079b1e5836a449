//! The contexts that earlier lines of a file held, by id.

use std::collections::HashMap;

use super::json::ContextBudget;
use crate::{
    model::{
        Context, ContextId,
        memory::{KEPT, Share, table_bytes},
    },
    text::FormatError,
    tuners::contexts::HeldContexts,
};

pub struct FileContexts {
    /// It counts as if an earlier line had held it.
    given: Option<Context>,
    held: HeldContexts<Result<Context, FormatError>>,
    positions: HashMap<ContextId, usize>,
    /// For `positions`.
    memory: Share,
    budget: ContextBudget,
}

impl FileContexts {
    pub fn starting_with(given: Option<&Context>) -> Self {
        Self {
            given: given.cloned(),
            held: HeldContexts::default(),
            positions: HashMap::new(),
            memory: KEPT.share(),
            budget: ContextBudget::default(),
        }
    }

    pub fn add(&mut self, text: &str) -> Result<(), FormatError> {
        let id = Context::new(text)?.id;
        if self.budget.overflows_with(text) {
            self.held = HeldContexts::default();
            self.positions.clear();
        }
        let bytes = table_bytes::<(ContextId, usize)>(self.positions.capacity());
        self.memory.resize(bytes)?;

        let position = self.held.len();
        self.held.push(Ok(text))?;
        self.positions.insert(id, position);
        Ok(())
    }

    /// `None` for an empty id.
    pub fn get(&mut self, id_text: &str) -> Result<Option<Context>, FormatError> {
        if id_text.is_empty() {
            return Ok(None);
        }
        let id: ContextId = id_text.parse()?;
        if self.given.as_ref().is_some_and(|given| given.id == id) {
            return Ok(self.given.clone());
        }
        let Some(&position) = self.positions.get(&id) else {
            return Err(format!("no earlier line holds its context, {id_text}").into());
        };
        let open = |text: Result<String, FormatError>| {
            let text = Some(text?.into());
            Ok(Context { id, text })
        };
        self.held.get(position, open)?.clone().map(Some)
    }
}
