//! Page sizes and page tokens, the same for every list.
//!
//! A token is base64 of two messages, one after the other: a header, and the key of the last item
//! listed. Their field numbers never clash, and never change, so a token works on any server. A
//! token grants nothing, so it is not signed.

use std::mem::take;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use prost::Message;

use super::pb;
use crate::{
    model::{
        Digest, Invalid, RankKey, RecordRef, Revision, Status,
        fleet::NeedId,
        limits::{CHUNK_BYTES, PAGE_ITEMS},
        split_page,
    },
    service::At,
    store::{MissRank, ScanOrder},
};

const DEFAULT_PAGE_ITEMS: usize = 100;

/// A request with the fields `page_size` and `page_token`.
pub trait ListRequest: Message {
    type Key: PageKey;

    /// The message's name, which keeps one list's tokens from working on another.
    const NAME: &str;

    /// Clears the page size and the token, and gives them.
    fn take_paging(&mut self) -> (i32, String);
}

macro_rules! list_requests {
    ($($request:ident by $key:ty,)*) => {$(
        impl ListRequest for pb::$request {
            type Key = $key;

            const NAME: &str = stringify!($request);

            fn take_paging(&mut self) -> (i32, String) {
                (take(&mut self.page_size), take(&mut self.page_token))
            }
        }
    )*};
}

list_requests! {
    CreateJobsFromSuiteRequest by super::suite::SuiteKey,
    GetSuiteRequest by super::suite::SuiteKey,
    ListBansRequest by NumberKey,
    ListDevicesRequest by NameKey,
    ListJobsRequest by NumberKey,
    ListLeadersRequest by super::confirm::PlaceKey,
    ListMissesRequest by MissKey,
    ListRecordsRequest by RecordKey,
    ListRevisionsRequest by super::undo::EntryKey,
    ListSnapshotsRequest by NameKey,
    ListSuitesRequest by NameKey,
    ListSourcesRequest by NameKey,
    ListTokensRequest by NameKey,
    ListToolchainsRequest by NameKey,
    ListWorkersRequest by NameKey,
    ListWorkloadsRequest by NumberKey,
}

/// Which page of a list a request asks for.
pub struct Paging<K> {
    /// The most items on the page.
    pub size: usize,
    /// The key of the last item on the page before. The default key on the first page.
    pub after: K,
    header: TokenHeader,
}

#[derive(Clone, PartialEq, Message)]
struct TokenHeader {
    /// A hash of the request without its page size and token.
    #[prost(fixed64, tag = "1")]
    request: u64,
    /// The revision of the first page, if the list is read at one.
    #[prost(int64, optional, tag = "2")]
    revision: Option<i64>,
}

impl<K: PageKey> Paging<K> {
    pub fn take_from<R: ListRequest<Key = K>>(request: &mut R) -> Result<Self, Invalid> {
        let (size, token) = request.take_paging();
        let size = page_size(size)?;
        let digest = Digest::new(R::NAME).field(request.encode_to_vec());
        let first_header = TokenHeader {
            request: digest.finish_u64(),
            revision: None,
        };
        if token.is_empty() {
            return Ok(Self {
                size,
                after: K::default(),
                header: first_header,
            });
        }
        match decode_token::<K>(&token) {
            Some((header, after)) if header.request == first_header.request && after.is_valid() => {
                Ok(Self {
                    size,
                    after,
                    header,
                })
            }
            _ => Err(Invalid::new(
                "page_token",
                "is not from a page of this same request",
            )),
        }
    }

    /// How many items to fetch: one more than the page holds, to learn whether more follow.
    pub fn fetch_limit(&self) -> usize {
        self.size + 1
    }

    /// The revision of the first page. On the first page itself, what the request's `at` names.
    pub fn at(&self, at: &str) -> Result<At, Invalid> {
        match self.header.revision {
            Some(revision) => Ok(At::Revision(revision)),
            None => At::parse(at),
        }
    }

    /// Makes the later pages read at this revision too.
    pub fn pin(&mut self, revision: Revision) {
        self.header.revision = Some(revision);
    }

    /// The messages of this page, and the token of the next, which is empty if there is none.
    pub fn page<T, M: Message + for<'a> From<&'a T>>(
        &self,
        fetched: &[T],
        key_of: impl FnOnce(&T) -> K,
    ) -> (Vec<M>, String) {
        let messages = fill_page(fetched.iter().map(M::from), self.size);
        let (_, last) = split_page(fetched, messages.len());
        let next_token = last.map(|last| self.token_after(&key_of(last)));
        (messages, next_token.unwrap_or_default())
    }

    /// The token of the page that starts after `last`.
    pub fn token_after(&self, last: &K) -> String {
        let bytes = [self.header.encode_to_vec(), last.encode_to_vec()].concat();
        URL_SAFE_NO_PAD.encode(bytes)
    }
}

fn page_size(asked: i32) -> Result<usize, Invalid> {
    match usize::try_from(asked) {
        Ok(0) => Ok(DEFAULT_PAGE_ITEMS),
        Ok(size) => Ok(size.min(PAGE_ITEMS)),
        Err(_) => {
            let cause = format!("is {asked}, but may not be negative");
            Err(Invalid::new("page_size", cause))
        }
    }
}

fn decode_token<K: PageKey>(token: &str) -> Option<(TokenHeader, K)> {
    let bytes = URL_SAFE_NO_PAD.decode(token).ok()?;
    // Each message skips the fields of the other.
    let header = TokenHeader::decode(&*bytes).ok()?;
    let key = K::decode(&*bytes).ok()?;
    Some((header, key))
}

/// The first of `items` that fit a page of `limit` and about 1 MiB. The very first always fits.
pub fn fill_page<T: Message>(items: impl IntoIterator<Item = T>, limit: usize) -> Vec<T> {
    let mut page = Vec::new();
    let mut bytes = 0;
    for item in items.into_iter().take(limit) {
        // The extra byte is the item's field number.
        bytes += item.encoded_len() + 1;
        if bytes > CHUNK_BYTES && !page.is_empty() {
            break;
        }
        page.push(item);
    }
    page
}

/// What a list is sorted by, as a token holds it.
pub trait PageKey: Message + Default {
    /// Whether the key can go to the database. A caller may have made the token up.
    fn is_valid(&self) -> bool {
        true
    }
}

/// The key of a list that is sorted by a number.
#[derive(Clone, PartialEq, Message)]
pub struct NumberKey {
    /// 0 on the first page.
    #[prost(int64, tag = "3")]
    pub number: i64,
}

impl PageKey for NumberKey {}

/// The key of a list that is sorted by a name.
#[derive(Clone, PartialEq, Message)]
pub struct NameKey {
    /// `None` on the first page, which `name()` gives as the empty name.
    #[prost(string, optional, tag = "4")]
    pub name: Option<String>,
}

impl NameKey {
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: Some(name.into()),
        }
    }
}

impl PageKey for NameKey {
    fn is_valid(&self) -> bool {
        // PostgreSQL refuses text that holds NUL.
        !self.name().contains('\0')
    }
}

/// The key of the list of misses.
#[derive(Clone, PartialEq, Message)]
pub struct MissKey {
    #[prost(int64, tag = "3")]
    need: i64,
    #[prost(uint64, tag = "7")]
    lookups: u64,
}

impl MissKey {
    pub fn new(rank: MissRank) -> Self {
        Self {
            need: rank.need.0,
            lookups: rank.lookups,
        }
    }

    /// `None` on the first page: every miss has at least one lookup.
    pub fn rank(&self) -> Option<MissRank> {
        (self.lookups > 0).then_some(MissRank {
            lookups: self.lookups,
            need: NeedId(self.need),
        })
    }
}

impl PageKey for MissKey {}

/// The key of a list of records, whether it is in stored order or ranked.
#[derive(Clone, PartialEq, Message)]
pub struct RecordKey {
    #[prost(int64, tag = "3")]
    seq: i64,
    #[prost(bool, tag = "5")]
    untimed: bool,
    #[prost(double, tag = "6")]
    cost: f64,
    /// How many records have been listed, this one included.
    #[prost(uint64, tag = "7")]
    pub listed: u64,
}

impl RecordKey {
    /// The key after a further page of `page_length` records, which ends with `last`.
    pub fn advance(&self, last: &RecordRef, page_length: usize) -> Self {
        Self {
            seq: last.seq,
            untimed: last.status == Status::Untimed,
            cost: last.cost,
            listed: self.listed.saturating_add(page_length as u64),
        }
    }

    pub fn stored_order(&self) -> ScanOrder {
        ScanOrder::Stored { after: self.seq }
    }

    pub fn ranked_order(&self) -> ScanOrder {
        // A ranked list holds no failed records.
        let status = if self.untimed {
            Status::Untimed
        } else {
            Status::Timed
        };
        let after = RankKey {
            status,
            cost: self.cost,
            seq: self.seq,
        };
        ScanOrder::Ranked { after }
    }
}

impl PageKey for RecordKey {}

#[cfg(test)]
mod tests {
    use super::*;

    fn paging_of<R: ListRequest>(mut request: R) -> Result<Paging<R::Key>, Invalid> {
        Paging::take_from(&mut request)
    }

    #[test]
    fn a_token_keeps_its_released_bytes() {
        let mut paging = paging_of(pb::ListRecordsRequest::default()).unwrap();
        paging.pin(9);
        let last = RecordKey {
            seq: 5,
            untimed: true,
            cost: 2.0,
            listed: 3,
        };
        let bytes = URL_SAFE_NO_PAD.decode(paging.token_after(&last)).unwrap();

        let hash = Digest::new("ListRecordsRequest").field([]).finish_u64();
        let hash = hex::encode(hash.to_le_bytes());
        let expected = format!("09{hash} 1009 1805 2801 310000000000000040 3803");
        assert_eq!(hex::encode(bytes), expected.replace(' ', ""));
    }

    #[test]
    fn a_token_works_only_for_its_own_request() {
        let request = |tuner: &str, page_token: &str| pb::ListMissesRequest {
            tuner: tuner.into(),
            page_token: page_token.into(),
            ..Default::default()
        };
        let last = MissKey {
            need: 4,
            lookups: 7,
        };
        let token = paging_of(request("a", "")).unwrap().token_after(&last);

        assert_eq!(paging_of(request("a", &token)).unwrap().after, last);
        assert!(paging_of(request("b", &token)).is_err());
    }
}
