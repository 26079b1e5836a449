//! The database as a plain list of records, and what each write does to it.

use crate::v1::Outcome;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TestTarget {
    pub text: &'static str,
    /// Equal for targets that spell the same options.
    pub options: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Run {
    Timed(f64),
    Untimed,
    Failed,
}

/// What makes one record differ from another.
#[derive(Debug, Clone, PartialEq)]
pub struct Values {
    pub key: &'static str,
    pub target: TestTarget,
    /// Of two toolchains, the one that sorts later has the higher version.
    pub toolchain: &'static str,
    pub code: &'static str,
    pub tile: u64,
    pub run: Run,
    pub time: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    pub values: Values,
    pub device: &'static str,
    /// The device that it was first stored with.
    pub first_device: &'static str,
    pub visible: bool,
    /// Grows with each arrival that counts.
    pub turn: usize,
}

/// The two devices that an alias may join.
pub const ALIAS: [&str; 2] = ["x", "y"];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Model {
    /// In the order in which they were first stored.
    pub records: Vec<Stored>,
    /// The key and the tile of each.
    pub bans: Vec<(&'static str, u64)>,
    pub has_alias: bool,
    /// The latest turn that has been given out.
    pub last_turn: usize,
}

impl Model {
    pub fn is_one_device(&self, first: &str, second: &str) -> bool {
        let are_joined = self.has_alias && ALIAS.contains(&first) && ALIAS.contains(&second);
        are_joined || first.replace(' ', "_") == second.replace(' ', "_")
    }

    pub fn visible(&self) -> impl Iterator<Item = &Stored> {
        self.records.iter().filter(|stored| stored.visible)
    }

    pub fn submit(&mut self, values: Values, device: &'static str) -> Outcome {
        let turn = self.last_turn + 1;
        let Some(position) = self.records.iter().position(|it| it.values == values) else {
            self.last_turn = turn;
            self.records.push(Stored {
                values,
                device,
                first_device: device,
                visible: true,
                turn,
            });
            return Outcome::Added;
        };

        let stored = &self.records[position];
        if device.is_empty() || self.is_one_device(device, stored.device) {
            if self.is_overtaken(stored) {
                self.records[position].turn = turn;
                self.last_turn = turn;
            }
            Outcome::Duplicate
        } else if !stored.device.is_empty() {
            Outcome::Refused
        } else if !stored.visible {
            Outcome::Duplicate
        } else {
            self.records[position].device = device;
            Outcome::Relabelled
        }
    }

    /// Whether it is untimed, and another untimed record has arrived in its stead.
    fn is_overtaken(&self, stored: &Stored) -> bool {
        let is_later_rival = |other: &Stored| {
            other.values.run == Run::Untimed
                && other.values.key == stored.values.key
                && other.values.toolchain == stored.values.toolchain
                && self.is_one_device(other.device, stored.device)
                && other.turn > stored.turn
        };
        stored.visible && stored.values.run == Run::Untimed && self.visible().any(is_later_rival)
    }

    /// Takes back the step from `before` to `after`, wherever things stand as it left them.
    pub fn revert(&mut self, before: &Self, after: &Self) {
        for (position, then) in after.records.iter().enumerate() {
            let never_stored = Stored {
                device: then.first_device,
                visible: false,
                ..then.clone()
            };
            let earlier = before.records.get(position).unwrap_or(&never_stored);
            let stored = &mut self.records[position];
            if (stored.device, stored.visible) == (then.device, then.visible) {
                (stored.device, stored.visible) = (earlier.device, earlier.visible);
            } else if position >= before.records.len() && stored.device == then.first_device {
                // It was added and labelled at once, and has lost that label since.
                stored.visible = false;
            }
            if stored.turn == then.turn {
                stored.turn = earlier.turn;
            }
        }
        self.bans
            .retain(|ban| before.bans.contains(ban) || !after.bans.contains(ban));
        for ban in &before.bans {
            if !after.bans.contains(ban) && !self.bans.contains(ban) {
                self.bans.push(*ban);
            }
        }
        if before.has_alias != after.has_alias {
            self.has_alias = before.has_alias;
        }
    }

    /// Changes each record that was measured in this second, and counts those that then differ.
    pub fn amend(&mut self, second: f64, change: impl Fn(&mut Stored)) -> u64 {
        let mut changed = 0;
        for stored in &mut self.records {
            let before = stored.clone();
            if stored.values.time.floor() == second {
                change(stored);
            }
            changed += u64::from(*stored != before);
        }
        changed
    }
}
