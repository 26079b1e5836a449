//! Real misses beside floods of others.

use std::ops::Range;

use super::*;
use crate::{
    model::{
        Key,
        limits::{MISS_BYTES, MISSES},
    },
    service::{Answer, BestQuery, IdOrKey, now},
    store::{MissCount, MissFilter},
};

/// Counts lookups as a server does, and flushes them at times of the test's choosing.
struct Lookups {
    service: Service,
    missed: Answer,
}

impl Lookups {
    async fn start(store: &Store) -> Self {
        let service = Service::start(store.clone(), 1).await.unwrap();
        let missed = service.best.answer(&query(0), &At::Latest).await.unwrap();
        Self { service, missed }
    }

    fn miss(&self, query: &BestQuery) {
        self.service.fleet.count_lookup(query, &self.missed);
    }

    /// Each size is asked for more often than any real miss.
    fn sweep(&self, sizes: Range<usize>) {
        for query in sizes.map(query) {
            for _ in 0..7 {
                self.miss(&query);
            }
        }
    }

    async fn flush(&self, time: f64) {
        self.service.fleet.counter.flush(time).await;
    }
}

fn with_key(json: &str) -> BestQuery {
    let mut query = query(0);
    query.workload.by = IdOrKey::Key(Key::parse(json).unwrap());
    query
}

async fn stored_misses(store: &Store) -> Vec<MissCount> {
    let mut fleet = store.fleet(now()).await.unwrap();
    let all = MissFilter::default();
    let misses = fleet.misses(&all, &Default::default(), 2 * MISSES).await;
    misses.unwrap()
}

fn has_key(misses: &[MissCount], json: &str) -> bool {
    misses
        .iter()
        .any(|miss| miss.need.workload.key.json() == json)
}

async fn a_sweep_crowds_out_no_real_miss(store: Store) {
    const WIDTH: usize = 3000;
    let earlier = r#"["gemm", "earlier"]"#;
    let just_before = r#"["gemm", "just before"]"#;
    let other_operator = r#"["conv", 1]"#;
    let repeated = r#"["gemm", "repeated"]"#;
    let lookups = Lookups::start(&store).await;
    lookups.miss(&with_key(earlier));
    lookups.flush(now()).await;

    lookups.miss(&with_key(just_before));
    for round in 0..5 {
        lookups.sweep(round * WIDTH..(round + 1) * WIDTH);
        if round == 0 {
            lookups.miss(&with_key(other_operator));
        }
        if round < 3 {
            lookups.miss(&with_key(repeated));
        }
        lookups.flush(now()).await;
    }

    let kept = stored_misses(&store).await;
    assert_eq!(kept.len(), MISSES);
    for key in [earlier, just_before, other_operator, repeated] {
        assert!(has_key(&kept, key), "{key}");
    }
}

async fn large_keys_fill_no_more_than_the_limit_of_bytes(store: Store) {
    let small = r#"["gemm", "small"]"#;
    let lookups = Lookups::start(&store).await;
    lookups.miss(&with_key(small));
    let padding = "x".repeat(60_000);
    // The flushes are a minute apart, so that the limit on the rate holds none back.
    for minute in 0..30 {
        for number in 0..20 {
            lookups.miss(&with_key(&format!(
                r#"["gemm", {minute}, {number}, "{padding}"]"#
            )));
        }
        lookups.flush(now() + 60.0 * f64::from(minute)).await;
    }

    let kept = stored_misses(&store).await;
    let bytes: usize = kept.iter().map(MissCount::bytes).sum();
    assert!(
        (MISS_BYTES - 61_000..=MISS_BYTES).contains(&bytes),
        "{bytes}"
    );
    assert!(has_key(&kept, small));
}

on_both_engines!(
    a_sweep_crowds_out_no_real_miss,
    large_keys_fill_no_more_than_the_limit_of_bytes,
);
