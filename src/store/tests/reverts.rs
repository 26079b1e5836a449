//! A revert takes back exactly what its scope did, however large or shared that is.

use std::ops::RangeInclusive;

use fastrand::Rng;
use itertools::Itertools;

use super::*;
use crate::{
    model::{BanScope, Verdict, WorkloadId},
    store::{
        Amending, Amendment, Author, Authors, BanSubject, LogFilter, NextRevision, Period, Revert,
        RevertRefusal, RevertRequest, Reverted,
    },
};

on_both_engines!(
    reverting_the_newest_first_passes_back_through_every_state,
    one_tokens_part_of_a_shared_revision_is_undone_alone,
    labels_of_two_tokens_in_one_revision_are_left_and_counted,
    a_revert_of_many_pages_is_whole_and_raises_no_alarm_half_way,
);

const DEVICES: [&str; 4] = ["a", "b", "c", "d"];
const TENSORS_OF: WorkloadId = WorkloadId(7);

fn request(revisions: RangeInclusive<Revision>, token_id: &str) -> RevertRequest {
    RevertRequest {
        revisions: Some(revisions),
        period: Period::default(),
        token_id: token_id.into(),
        all_tokens: false,
    }
}

async fn revert(store: &Store, revisions: RangeInclusive<Revision>, token_id: &str) -> Reverted {
    let change = Revert::new(request(revisions, token_id));
    run_to_end(store, change).await.unwrap()
}

fn untimed(tile: u8) -> Builder {
    trial(tile.into()).with(|trial| trial.verdict = Verdict::Untimed)
}

/// Each visible record as `cost@device`, from the earliest turn to the latest.
async fn visible(store: &Store, revision: Revision) -> String {
    let records = scan(store, Filter::default(), ScanOrder::STORED, revision).await;
    let spell = |record: Record| {
        let device = record.device.as_ref().map_or("", Device::name);
        format!("{}@{device}", record.trial.costs[0])
    };
    let by_turn = records.into_iter().sorted_by_key(|record| record.turn);
    by_turn.map(spell).join(" ")
}

/// All that a read can see at a revision, but for retracted records.
async fn state(store: &Store, revision: Revision) -> String {
    let rules = store.rules(revision).await.unwrap();
    let bans = rules.bans().map(|ban| (&ban.config_json, &ban.reason));
    let bans = bans.sorted().collect_vec();
    let names = DEVICES.map(|name| rules.device(&device(name)).names().iter().join("="));
    let tensors = store.attachment(TENSORS_OF, revision).await.unwrap();
    let tensors = tensors.unwrap_or_default();
    let records = visible(store, revision).await;
    format!("{records} {bans:?} {names:?} {tensors:?}")
}

async fn assert_sound(store: &Store) {
    let report = store.check().await.unwrap();
    assert_eq!(report.problem_count, 0, "{report:?}");
}

async fn write_at_random(store: &Store, random: &mut Rng) {
    let [first, second] = [(); 2].map(|()| DEVICES[random.usize(..DEVICES.len())]);
    let of_first = filter(|by| by.source = first.into());
    let subject = BanSubject {
        scope: BanScope::Name("gemm".into()),
        config_json: random.u8(..2).to_string(),
    };
    let amend = async |amendment| run_to_end(store, Amending::new(of_first, amendment)).await;
    match random.u8(..14) {
        0..4 => {
            let mut any_trial = || {
                let tile = random.u8(1..12);
                let new = if tile < 4 {
                    untimed(tile)
                } else {
                    trial(tile.into())
                };
                new.source(first).label(["", "a"][random.usize(..2)])
            };
            ingest(store, &[any_trial(), any_trial(), any_trial()]).await;
        }
        4 => drop(amend(Amendment::Relabel(device(second))).await),
        5 => drop(amend(Amendment::Retract { reason: "r".into() }).await),
        6 => drop(amend(Amendment::Restore).await),
        7 => drop(store.writer().ban(&subject, first).await.unwrap()),
        8 => drop(store.writer().unban(&subject).await.unwrap()),
        9 | 10 => {
            let (first, second) = (device(first), device(second));
            store.writer().alias_devices(&first, &second).await.unwrap();
        }
        11 => drop(store.writer().unalias_device(&device(first)).await.unwrap()),
        12 => {
            let tensors = first.as_bytes();
            store.writer().attach(TENSORS_OF, tensors).await.unwrap();
        }
        _ => {
            let head = store.head().await.unwrap();
            if head > 0 {
                revert(store, head..=head, "").await;
            }
        }
    }
}

async fn reverting_the_newest_first_passes_back_through_every_state(store: Store) {
    let random = &mut Rng::with_seed(1);
    for _ in 0..120 {
        write_at_random(&store, random).await;
    }
    let last = store.head().await.unwrap();
    let present = async || state(&store, store.head().await.unwrap()).await;
    let mut states = Vec::new();
    for revision in 0..=last {
        states.push(state(&store, revision).await);
    }

    // All at once, and then that revert itself.
    assert_eq!(revert(&store, 5..=last, "").await.left, 0);
    assert_eq!(present().await, states[4]);
    assert_eq!(revert(&store, last + 1..=last + 1, "").await.left, 0);
    assert_eq!(present().await, states[last as usize]);

    for revision in (1..=last).rev() {
        let reverted = revert(&store, revision..=revision, "").await;
        assert_eq!((reverted.left, reverted.purged), (0, 0), "{reverted:?}");
        assert_eq!(present().await, states[revision as usize - 1], "{revision}");
        let again = revert(&store, revision..=revision, "").await;
        assert!(!again.changes_something() && again.left == 0, "{again:?}");
    }
    for (revision, wanted) in (0..).zip(&states) {
        assert_eq!(&state(&store, revision).await, wanted);
    }
    assert_sound(&store).await;
}

/// Stores the batches of several tokens in one revision, as a busy server does.
async fn ingest_together(store: &Store, batches: &[(&str, &[Builder])]) {
    let mut authors = Authors::default();
    let mut records = Vec::new();
    for &(token_id, trials) in batches {
        let author = Author {
            token_id: token_id.into(),
            action: "submit".into(),
        };
        authors.push(author, trials.len());
        for trial in trials {
            let mut record = trial.build();
            record.source = record.source.sent_with(token_id);
            records.push(record);
        }
    }
    let mut writer = store.writer();
    writer.write_for(authors);
    let records = records.iter().collect_vec();
    writer.ingest(&records, STORED_AT, false).await.unwrap();
}

async fn one_tokens_part_of_a_shared_revision_is_undone_alone(store: Store) {
    let [one, two] = [1, 2].map(|tile| untimed(tile).label("a"));
    let [three, four] = [3, 4].map(|tile| untimed(tile).label("b"));
    let stored = [one.clone(), two, three.clone(), four, trial(5.0)];
    ingest(&store, &stored).await;
    let leaked = [one, trial(5.0).label("x"), trial(6.0)];
    let honest = [three, trial(7.0)];
    ingest_together(&store, &[("leaked", &leaked), ("honest", &honest)]).await;
    assert_eq!(visible(&store, 2).await, "2@a 4@b 5@x 1@a 6@ 3@b 7@");

    let second = LogFilter {
        revisions: 2..=2,
        period: Period::default(),
        token_id: String::new(),
        action: String::new(),
    };
    let log = store.log(&second, None, 10).await.unwrap();
    let parts = log.iter().map(|entry| {
        let counts = [entry.added, entry.changed.relabelled, entry.changed.renewed];
        (entry.key.token_id.as_str(), counts, entry.other_tokens)
    });
    let wanted = [("leaked", [1, 1, 1], 1), ("honest", [1, 0, 1], 1)];
    assert_eq!(parts.collect_vec(), wanted);
    let rest = store.log(&second, Some(&log[0].key), 10).await.unwrap();
    assert_eq!(rest.len(), 1, "a page may end inside a revision");

    let whole = run_to_end(&store, Revert::new(request(2..=2, ""))).await;
    let tokens = vec!["honest".into(), "leaked".into()];
    assert_eq!(whole.unwrap_err(), RevertRefusal::SeveralTokens(tokens));

    let reverted = revert(&store, 2..=2, "leaked").await;
    assert_eq!(reverted.left + reverted.mixed_labels + reverted.purged, 0);
    assert_eq!(visible(&store, 3).await, "1@a 2@a 4@b 5@ 3@b 7@");
    revert(&store, 2..=2, "honest").await;
    assert_eq!(visible(&store, 4).await, visible(&store, 1).await);
    assert_sound(&store).await;
}

async fn labels_of_two_tokens_in_one_revision_are_left_and_counted(store: Store) {
    ingest(&store, &[trial(1.0), trial(2.0)]).await;
    let leaked = [trial(1.0).label("x"), trial(3.0)];
    let honest = [trial(2.0).label("a")];
    ingest_together(&store, &[("leaked", &leaked), ("honest", &honest)]).await;

    let reverted = revert(&store, 2..=2, "leaked").await;
    assert_eq!((reverted.mixed_labels, reverted.purged), (1, 0));
    assert_eq!(visible(&store, 3).await, "1@x 2@a");

    let of_all = RevertRequest {
        all_tokens: true,
        ..request(2..=2, "")
    };
    run_to_end(&store, Revert::new(of_all)).await.unwrap();
    assert_eq!(visible(&store, 4).await, "1@ 2@");
}

async fn a_revert_of_many_pages_is_whole_and_raises_no_alarm_half_way(store: Store) {
    const RECORDS: u32 = 2100;
    let trials = (1..=RECORDS).map(|cost| trial(cost.into()).label("a"));
    ingest(&store, &trials.collect_vec()).await;
    for label in ["b", "c"] {
        let everything = filter(|by| by.source = "/logs/a.log".into());
        let relabel = Amendment::Relabel(device(label));
        run_to_end(&store, Amending::new(everything, relabel)).await;
    }

    let mut writer = store.writer();
    let mut abandoned = ChangeInProgress::new(Revert::new(request(2..=3, "")));
    assert!(writer.advance(&mut abandoned).await.unwrap().is_none());
    assert_sound(&store).await;
    let (tried, _) = store.try_revert(request(2..=3, "")).await.unwrap();
    assert_eq!(tried.unwrap().records.relabelled, i64::from(RECORDS));
    drop(abandoned);
    while writer.free_next_revision().await.unwrap() != NextRevision::Free {
        assert_sound(&store).await;
    }
    drop(writer);

    let reverted = revert(&store, 2..=3, "").await;
    assert_eq!(reverted.records.relabelled, i64::from(RECORDS));
    assert_eq!((reverted.left, reverted.purged), (0, 0));
    assert_eq!(visible(&store, 4).await, visible(&store, 1).await);
    let reverted = revert(&store, 1..=1, "").await;
    assert_eq!(reverted.records.retracted, i64::from(RECORDS));
    assert_eq!(visible(&store, 5).await, "");
}
