//! Two servers on one database, with their caches, must agree with a plain list of records.
//!
//! The test takes random steps: it submits, amends, bans, joins names, reverts, queries and kills
//! a server. Set `TUNEDB_TEST_SEED` to take other steps.

mod answers;
mod choices;
mod plain;
mod writes;

use std::{collections::BTreeSet, env};

use fastrand::Rng;

use self::{
    answers::{Hit, Question},
    choices::one_in,
    plain::Model,
};
use crate::{
    support::*,
    v1::{self as pb, Match, Rank},
};

const STEPS: usize = 1400;

fn request(question: &Question, pinned: Option<u64>) -> pb::GetBestRequest {
    let at = pinned.map(|revision| revision.to_string());
    pb::GetBestRequest {
        workload: workload(question.key),
        toolchain: question.toolchain.into(),
        code: question.code.into(),
        rank: question.rank.into(),
        at: at.unwrap_or_default(),
        ..query(question.target.text, question.device)
    }
}

/// `history` has the model at each revision. The answer may be from `oldest` or any later one.
async fn check_a_query(
    server: &Server,
    history: &[Model],
    oldest: u64,
    random: &mut Rng,
) -> Option<Hit> {
    let question = choices::question(random);
    let pinned = one_in(3, random).then(|| random.u64(..history.len() as u64));
    let answer = server.best(request(&question, pinned)).await;
    let revision = answer.revision();
    match pinned {
        Some(pinned) => assert_eq!(revision, pinned, "{question:?}"),
        None => assert!(revision >= oldest, "{question:?}: {answer:?}"),
    }

    let history = &history[..=revision as usize];
    let hit = answer.record.as_ref().map(|record| Hit {
        matched: answer.r#match(),
        tile: tile(&answer).unwrap(),
        cost: answer.median_cost.or(record.mean_cost),
        measurements: answer.measurements,
        margin: answer.margin,
        caveats: answer.caveats.clone(),
    });
    let expected = answers::best(history, &question);
    // The model does not follow how failures under the asked options bear on that rank's past.
    let is_of_other_options =
        |hit: &Option<Hit>| hit.as_ref().is_some_and(|it| it.matched == Match::Device);
    if question.rank == Rank::Stable && is_of_other_options(&expected) {
        assert!(is_of_other_options(&hit), "{question:?} at {revision}");
    } else {
        assert_eq!(hit, expected, "{question:?} at {revision}");
    }
    if pinned.is_some() && one_in(4, random) {
        check_the_listing(server, history.last().unwrap(), revision).await;
    }
    hit
}

async fn check_the_listing(server: &Server, model: &Model, revision: u64) {
    let request = pb::ListRecordsRequest {
        at: revision.to_string(),
        page_size: 1000,
        ..Default::default()
    };
    let records = server.list(request).await;
    let listed: Vec<_> = records
        .iter()
        .map(|record| {
            (
                record.timestamp(),
                record.device.as_str(),
                record.code.as_str(),
            )
        })
        .collect();
    let expected: Vec<_> = model
        .visible()
        .map(|stored| (stored.values.time, stored.device, stored.values.code))
        .collect();
    assert_eq!(listed, expected);
}

/// Words for the rules that a hit shows to have been at work.
fn rules_shown(hit: Hit) -> Vec<String> {
    let mut words = hit.caveats;
    if hit.cost.is_none() {
        words.push("untimed".into());
    }
    if hit.margin.is_some_and(|margin| margin < 0.0) {
        words.push("kept".into());
    }
    words
}

#[tokio::test]
async fn the_service_agrees_with_a_plain_model() {
    let seed = env::var("TUNEDB_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    for db in Db::on_both_engines().await {
        let random = &mut Rng::with_seed(seed);
        let mut servers = [db.serve(&[]).await, db.serve(&[]).await];
        // The latest revision that each server has acknowledged.
        let mut acknowledged = [0, 0];
        // The model at each revision.
        let mut history = vec![Model::default()];
        let mut shown = BTreeSet::new();
        for _ in 0..STEPS {
            let which = random.usize(..2);
            let server = &mut servers[which];
            let mut model = history.last().unwrap().clone();
            let revision = match random.u8(..200) {
                0..20 => writes::submit_some(server, &mut model, random).await,
                20..23 => writes::resend_untimed(server, &mut model, random).await,
                23..27 => writes::amend_some(server, &mut model, random).await,
                27..30 => writes::ban_or_unban(server, &mut model, random).await,
                30 => writes::alias_or_unalias(server, &mut model).await,
                31 => {
                    server.child.kill().unwrap();
                    *server = db.serve(&[]).await;
                    history.len() as u64 - 1
                }
                32..36 if history.len() > 1 => {
                    writes::revert_one(server, &mut model, &history, random).await
                }
                _ => {
                    let hit = check_a_query(server, &history, acknowledged[which], random).await;
                    shown.extend(hit.into_iter().flat_map(rules_shown));
                    continue;
                }
            };
            if history.last() != Some(&model) {
                history.push(model);
            }
            assert_eq!(
                revision,
                history.len() as u64 - 1,
                "a revision is made by a change, and only by one"
            );
            acknowledged[which] = revision;
        }
        db.run(&["check"]).exits(0);
        let all_rules = [
            "kept",
            "old_toolchain",
            "other_code",
            "unconfirmed",
            "unknown_code",
            "untimed",
        ];
        assert_eq!(Vec::from_iter(shown), all_rules);
    }
}
