//! The hash behind every id.
//!
//! The bytes that it is fed are a stored format, which `docs/architecture.md` describes.

use sha2::{Digest as _, Sha256};

/// SHA-256 over a sequence of fields, each led by its length as a little-endian u64.
#[derive(Clone)]
pub struct Digest(Sha256);

impl Digest {
    /// `domain` names what is hashed, and in which version, so different things get different ids.
    pub fn new(domain: &str) -> Self {
        Self(Sha256::new()).field(domain)
    }

    pub fn field(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        self.0.update((bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
        self
    }

    /// The first `N` bytes of the hash.
    pub fn finish<const N: usize>(self) -> [u8; N] {
        let hash = self.0.finalize();
        std::array::from_fn(|index| hash[index])
    }

    pub fn finish_u64(self) -> u64 {
        u64::from_be_bytes(self.finish())
    }
}
