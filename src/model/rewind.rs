//! The one rule of a revert: a change is taken back only while things stand as it left them.

use super::Revision;

/// Takes some changes of one thing back, the newest first. `T` is where the thing stands.
#[derive(Debug)]
pub struct Rewind<T> {
    present: T,
    rewound: T,
    /// Where it stood before the earliest change so far.
    origin: T,
    /// The earliest revision whose change has been taken back.
    earliest_undone: Revision,
}

impl<T: Clone + PartialEq> Rewind<T> {
    pub fn from(present: T) -> Self {
        Self {
            rewound: present.clone(),
            origin: present.clone(),
            present,
            earliest_undone: 0,
        }
    }

    /// Takes back the change that `revision` made, unless another has come after it.
    pub fn undo(&mut self, revision: Revision, before: T, after: &T) {
        if self.rewound == *after {
            self.rewound = before.clone();
            self.earliest_undone = revision;
        }
        self.origin = before;
    }

    /// Where it is to stand.
    pub fn rewound(&self) -> &T {
        &self.rewound
    }

    /// The revision just before which it stood there. `None` if it stands there already.
    pub fn back_before(&self) -> Option<Revision> {
        (self.rewound != self.present).then_some(self.earliest_undone)
    }

    /// Whether a later change keeps it from where it stood before all of these.
    pub fn is_left(&self) -> bool {
        self.rewound != self.origin
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_undone_only_where_it_still_holds() {
        // The changes in order, where the thing stands, where it goes, and whether that is short.
        let cases = [
            ("ab", 'b', 'a', false),
            ("ab", 'a', 'a', false),
            ("ab", 'c', 'c', true),
            ("ab bc", 'c', 'a', false),
            ("ab bc", 'b', 'a', false),
            ("ab bc", 'a', 'a', false),
            ("ab ba", 'a', 'a', false),
            ("ab cd", 'd', 'c', true),
        ];
        for (changes, present, wanted, is_left) in cases {
            let mut rewind = Rewind::from(present);
            for change in changes.rsplit(' ') {
                let [before, after] = [0, 1].map(|index| char::from(change.as_bytes()[index]));
                rewind.undo(1, before, &after);
            }
            let found = (*rewind.rewound(), rewind.is_left());
            assert_eq!(found, (wanted, is_left), "{changes} from {present}");
            assert_eq!(rewind.back_before().is_some(), wanted != present);
        }
    }
}
