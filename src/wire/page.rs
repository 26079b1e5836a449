//! Page sizes and page tokens. A token holds the last key, the revision and a hash of the request; it grants nothing.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use prost::Message;

use crate::{
    model::{
        Digest, Invalid, RankKey, RecordRef, Revision, Status,
        limits::{CHUNK_BYTES, PAGE_ITEMS},
    },
    service::At,
    store::ScanOrder,
};

const DEFAULT_PAGE_ITEMS: usize = 100;

pub fn page_size(asked: i32) -> Result<usize, Invalid> {
    match usize::try_from(asked) {
        Ok(0) => Ok(DEFAULT_PAGE_ITEMS),
        Ok(size) => Ok(size.min(PAGE_ITEMS)),
        Err(_) => Err(Invalid::new(
            "page_size",
            format!("is {asked}, but may not be negative"),
        )),
    }
}

/// The first of `items` that fit a page of `limit` and about 1 MiB, and at least one.
pub fn fill_page<T: Message>(items: impl IntoIterator<Item = T>, limit: usize) -> Vec<T> {
    let mut bytes = 0;
    let fits = |item: &T| {
        let is_first = bytes == 0;
        bytes += item.encoded_len() + 1;
        is_first || bytes <= CHUNK_BYTES
    };
    items.into_iter().take(limit).take_while(fits).collect()
}

/// Where a list goes on from. Each list uses the fields that make up its key.
#[derive(Clone, PartialEq, Message)]
pub struct Cursor {
    #[prost(fixed64, tag = "1")]
    request: u64,
    #[prost(int64, optional, tag = "2")]
    revision: Option<i64>,
    #[prost(int64, tag = "3")]
    pub seq: i64,
    #[prost(string, optional, tag = "4")]
    pub name: Option<String>,
    #[prost(bool, tag = "5")]
    untimed: bool,
    #[prost(double, tag = "6")]
    cost: f64,
    /// How many items earlier pages held.
    #[prost(uint64, tag = "7")]
    pub listed: u64,
}

impl Cursor {
    /// `request` is the request without its page size and token.
    pub fn read<R: Message>(token: &str, request: &R) -> Result<Self, Invalid> {
        let request = Digest::new(
            std::any::type_name::<R>()
                .rsplit(':')
                .next()
                .unwrap_or_default(),
        )
        .field(request.encode_to_vec())
        .finish_u64();
        if token.is_empty() {
            return Ok(Self {
                request,
                ..Self::default()
            });
        }
        let cursor = URL_SAFE_NO_PAD
            .decode(token)
            .ok()
            .and_then(|bytes| Self::decode(&*bytes).ok());
        let sound = |cursor: &Self| {
            cursor.request == request
                && !cursor.name.as_ref().is_some_and(|name| name.contains('\0'))
        };
        cursor
            .filter(sound)
            .ok_or_else(|| Invalid::new("page_token", "is not from a page of this same request"))
    }

    /// The first page's revision, or else the one that the request's `at` names.
    pub fn at(&self, at: &str) -> Result<At, Invalid> {
        self.revision
            .map_or_else(|| At::parse(at), |revision| Ok(At::Revision(revision)))
    }

    pub fn order(&self, ranked: bool) -> ScanOrder {
        let status = if self.untimed {
            Status::Untimed
        } else {
            Status::Timed
        };
        if ranked {
            ScanOrder::Ranked {
                after: RankKey {
                    status,
                    cost: self.cost,
                    seq: self.seq,
                },
            }
        } else {
            ScanOrder::Stored { after: self.seq }
        }
    }

    pub fn after_record(self, last: &RecordRef, listed: usize) -> Self {
        let listed = self.listed.saturating_add(listed as u64);
        Self {
            seq: last.seq,
            untimed: last.status == Status::Untimed,
            cost: last.cost,
            listed,
            ..self
        }
    }

    pub fn after_seq(self, seq: i64) -> Self {
        Self { seq, ..self }
    }

    pub fn after_name(self, name: &str) -> Self {
        Self {
            name: Some(name.into()),
            ..self
        }
    }

    pub fn token(self, revision: Option<Revision>) -> String {
        URL_SAFE_NO_PAD.encode(Self { revision, ..self }.encode_to_vec())
    }
}
