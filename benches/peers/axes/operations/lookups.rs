//! Best-config queries, and the other call that an adapter makes before it tunes.

use anyhow::{Result, ensure};

use crate::{
    axes::{
        content::{
            self, COMMON_CONFIGS, HOME, NEWCOMER, SNAPSHOT, Trial, UNSTAFFED_DEVICE,
            Workload::{Deep, Shallow},
        },
        database::Database,
        fill,
        report::Bound,
        turns::Turns,
    },
    v1::{self as pb, Match, Policy, Rank},
};

const BATCH_QUERIES: usize = 200;

/// A query, and the match that its answer must have.
struct Case {
    name: &'static str,
    query: pb::GetBestRequest,
    expected: Expected,
    /// That of the query when no answer is cached.
    bound: Bound,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Expected {
    Own,
    Borrowed,
    Miss,
}

fn cases() -> Vec<Case> {
    let own = Deep(0).query(HOME);
    let case = |name, query, expected| Case {
        name,
        query,
        expected,
        bound: Bound::Lookup,
    };
    let ranked = |name, rank: Rank| {
        let mut query = own.clone();
        query.set_rank(rank);
        Case {
            bound: Bound::LookupOfWholePlace,
            ..case(name, query, Expected::Own)
        }
    };
    let exact = pb::GetBestRequest {
        toolchain: content::toolchain(0),
        code: Deep(0).code(0),
        ..own.clone()
    };
    let pinned = pb::GetBestRequest {
        at: SNAPSHOT.into(),
        ..own.clone()
    };
    let shallow = borrowing(Shallow(0).query(NEWCOMER));
    let never_tried = content::untuned_query(0, UNSTAFFED_DEVICE);
    vec![
        case("own", own.clone(), Expected::Own),
        case("own, by toolchain and code", exact, Expected::Own),
        case("own, at a snapshot", pinned, Expected::Own),
        case("closest", closest(), Expected::Borrowed),
        case("closest, of two lenders", shallow, Expected::Borrowed),
        case(
            "miss, tuned elsewhere",
            Deep(0).query(NEWCOMER),
            Expected::Miss,
        ),
        case("miss, never tried", never_tried, Expected::Miss),
        ranked("rank median", Rank::Median),
        ranked("rank stable", Rank::Stable),
    ]
}

/// A query that every device but one could answer.
fn closest() -> pb::GetBestRequest {
    borrowing(Deep(0).query(NEWCOMER))
}

fn borrowing(mut query: pb::GetBestRequest) -> pb::GetBestRequest {
    query.set_policy(Policy::Closest);
    query
}

pub async fn uncached(turns: &mut Turns) {
    for case in cases() {
        let row = format!("`GetBest` uncached: {}", case.name);
        let ask = async |db: &Database| ask(db, case.query.clone(), case.expected).await;
        turns.read_within(case.bound, &row, ask).await;
    }
    let row = format!("`BatchGetBest` of {BATCH_QUERIES}, uncached");
    turns.read_within(Bound::Lookup, &row, batch).await;
    let bound = Bound::LookupOfWholePlace;
    turns.read_within(bound, "`FindMeasured`", measured).await;
}

pub async fn cached(turns: &mut Turns) {
    for case in cases() {
        let row = format!("`GetBest` cached: {}", case.name);
        let ask = async |db: &Database| ask(db, case.query.clone(), case.expected).await;
        turns.read_within(Bound::Lookup, &row, ask).await;
    }
    let row = format!("`BatchGetBest` of {BATCH_QUERIES}, cached");
    turns.read_within(Bound::Lookup, &row, batch).await;
}

pub async fn after_writes(turns: &mut Turns) {
    let own = Deep(0).query(HOME);
    let cases = [
        ("own, after a write to its place", own, Expected::Own, 0),
        (
            "closest, after a write to it",
            closest(),
            Expected::Borrowed,
            0,
        ),
        (
            "closest, after another write",
            closest(),
            Expected::Borrowed,
            1,
        ),
    ];
    for (name, query, expected, written) in cases {
        let row = format!("`GetBest`: {name}");
        turns
            .write_within(Bound::Lookup, &[&row], async |db, clock| {
                let line = db.fresh_line(Trial::latest(Deep(written), HOME, 0), 0);
                fill::submit(&db.api, vec![line]).await?;
                clock.time(ask(db, query.clone(), expected)).await
            })
            .await;
    }
}

async fn ask(db: &Database, query: pb::GetBestRequest, expected: Expected) -> Result<()> {
    let answer = db.api.records().get_best(query).await?.into_inner();
    ensure!(outcome(&answer) == expected, "not {expected:?}: {answer:?}");
    Ok(())
}

fn outcome(answer: &pb::GetBestResponse) -> Expected {
    match answer.r#match() {
        Match::Unspecified => Expected::Miss,
        Match::Exact | Match::Device => Expected::Own,
        _ => Expected::Borrowed,
    }
}

async fn batch(db: &Database) -> Result<()> {
    let queries = (0..BATCH_QUERIES).map(|number| Shallow(number).query(HOME));
    let request = pb::BatchGetBestRequest {
        queries: queries.collect(),
        ..Default::default()
    };
    let reply = db.api.records().batch_get_best(request).await?.into_inner();
    let is_found = |result: &&pb::BestResult| match &result.result {
        Some(pb::best_result::Result::Answer(answer)) => answer.found(),
        _ => false,
    };
    ensure!(reply.results.iter().filter(is_found).count() == BATCH_QUERIES);
    Ok(())
}

async fn measured(db: &Database) -> Result<()> {
    let request = pb::FindMeasuredRequest {
        workload: Deep(0).reference(),
        device: content::device(HOME),
        toolchain: content::toolchain(0),
        code: Deep(0).code(0),
        configs_json: (0..COMMON_CONFIGS).map(content::config).collect(),
        ..Default::default()
    };
    let reply = db.api.records().find_measured(request).await?.into_inner();
    ensure!(reply.results.iter().filter(|one| one.tried()).count() == COMMON_CONFIGS);
    Ok(())
}
