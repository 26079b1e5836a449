//! Keeps what a dataset says about each of its groups in a temporary file, until it is sent.

use std::io;

use serde::{Deserialize, Serialize};

use crate::{
    model::{Device, Record, limits::CHUNK_BYTES},
    text::spill::SpillList,
};

/// A group's place, as its first record spells it.
#[derive(Serialize, Deserialize)]
pub struct GroupName {
    pub workload_id: String,
    pub workload_name: String,
    pub key_json: String,
    pub target: String,
    pub device: String,
    pub code: String,
}

#[derive(Default)]
pub struct GroupNames {
    list: SpillList,
    taken: usize,
}

impl GroupNames {
    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn push(&mut self, first: &Record) -> io::Result<()> {
        let workload = &first.setup.workload;
        let name = GroupName {
            workload_id: workload.id.to_string(),
            workload_name: workload.name.clone(),
            key_json: workload.key.json().into(),
            target: first.setup.target.text().into(),
            device: first.device.as_ref().map_or("", Device::name).into(),
            code: first.setup.code.clone(),
        };
        self.list.push(&[&serde_json::to_vec(&name)?])
    }

    /// The next names that fit a message, each with its group's number. None are left at the end.
    pub fn take_page(&mut self) -> io::Result<Vec<(usize, GroupName)>> {
        let mut page = Vec::new();
        let mut bytes = 0;
        while self.taken < self.len() && bytes < CHUNK_BYTES / 2 {
            let json = self.list.get(self.taken)?;
            bytes += json.len();
            page.push((self.taken, serde_json::from_slice(&json)?));
            self.taken += 1;
        }
        Ok(page)
    }
}
