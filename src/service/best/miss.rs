//! Says why a query has no answer, and what would give one. These are pure functions.

use std::iter;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    BestQuery, Choice, Match, Miss, MissKind, Policy,
    answer::device_name,
    matching::{is_own, only, within_vendor},
    policy::Question,
};
use crate::{
    model::{
        Device, Machine, Place, Record, SeriesBest, Status, Target, excerpt, last_line, shorten,
    },
    tuners,
};

/// The most choices that a miss offers.
const CHOICES: usize = 50;
/// The most things that one sentence lists.
const LISTED: usize = 6;
/// The most that is shown of each of those things.
const LISTED_BYTES: usize = 300;

pub fn never_tried() -> Miss {
    miss(
        MissKind::NeverTried,
        "never tried: no record of this workload is stored".into(),
        &[],
    )
}

pub fn several_workloads(group: &[&SeriesBest]) -> Miss {
    let workloads = list(group, |series| series.record.setup.workload.cited());
    let reason = format!("ambiguous: the key fits several workloads; name one of {workloads}");
    miss(MissKind::Ambiguous, reason, group)
}

pub fn several_places(group: &[&SeriesBest]) -> Miss {
    let places = list(group, target_and_device);
    let reason = format!("ambiguous: name a target or a device; it was tried for {places}");
    miss(MissKind::Ambiguous, reason, group)
}

pub fn several_toolchains(group: &[&SeriesBest]) -> Miss {
    let toolchains = list(group, toolchain);
    let reason =
        format!("ambiguous: its configs belong to one toolchain; name one of {toolchains}");
    miss(MissKind::Ambiguous, reason, group)
}

pub fn other_code(group: &[&SeriesBest]) -> Miss {
    let codes = list(group, |series| match series.record.setup.code.as_str() {
        "" => "none".into(),
        code => format!("{code:?}"),
    });
    let reason = format!("tuned only for other code, whose configs `suggest` gives: {codes}");
    miss(MissKind::OtherCode, reason, group)
}

/// Names the nearest thing that the workload does have, given that none of `group` may answer.
///
/// `all_series` has the series of every code, and `group` those of the codes that compete.
pub fn explain(
    question: &Question,
    asked: &Machine,
    group: &[&SeriesBest],
    all_series: &[&SeriesBest],
) -> Miss {
    let query = question.query;
    let works = |series: &SeriesBest| question.statuses.works(series);
    let has_toolchain =
        |series: &SeriesBest| query.accepts_toolchain(&series.record.setup.toolchain);

    if !group.iter().any(|series| is_own(asked, series)) {
        let of_other_code = only(all_series, |series| is_own(asked, series));
        if !of_other_code.is_empty() {
            return other_code(&of_other_code);
        }
    }

    let working = only(group, works);
    if working.is_empty() {
        let devices = list(group, device);
        let reason = format!("tried on {devices}, and {}", why_none_wins(question, group));
        return miss(MissKind::AllFailed, reason, group);
    }

    let tried_here = only(group, |series| {
        is_own(asked, series) && has_toolchain(series)
    });
    if !tried_here.is_empty() && !tried_here.iter().any(|series| works(series)) {
        let cause = why_none_wins(question, &tried_here);
        let places = list(&working, target_and_device);
        // A ban holds there too, and has not been looked for.
        let is_ruled_out = tried_here.iter().any(|series| series.has_worked());
        let verb = if is_ruled_out { "has worked" } else { "works" };
        let reason = format!("tried here, and {cause}; it {verb} for {places}");
        return miss(MissKind::AllFailed, reason, &working);
    }

    let other_toolchains = only(&working, |series| {
        is_own(asked, series) && !has_toolchain(series)
    });
    if !other_toolchains.is_empty() {
        let toolchains = list(&other_toolchains, toolchain);
        let reason = format!("tuned here only under other toolchains: {toolchains}");
        return miss(MissKind::OtherToolchains, reason, &other_toolchains);
    }

    let mut miss = match query.policy {
        Policy::Tvm => unseen_by_tvm(&working),
        Policy::Own | Policy::Closest => tuned_elsewhere(query, asked, &working),
    };
    if miss.kind == MissKind::OtherTargets && !question.is_release_1 {
        miss.reason += &unknown_tag_note(asked, &working).unwrap_or_default();
    }
    miss
}

/// Points out a tag that could not be compared, whether it was asked for or is stored.
fn unknown_tag_note(asked: &Machine, working: &[&SeriesBest]) -> Option<String> {
    let stored = working.iter().map(|series| &series.record.setup.target);
    let mut targets = iter::once(&asked.target).chain(stored);
    let tag = targets.find(|target| target.is_unknown_tag())?;
    Some(format!(
        "; the tag {} is unknown to this server and matches only itself, \
         so use the target that TVM makes of it",
        excerpt(tag.kind())
    ))
}

/// Of series that have no winner.
fn why_none_wins(question: &Question, group: &[&SeriesBest]) -> String {
    if group.iter().any(|series| series.has_worked()) {
        return "every config that worked is banned, or has failed since".into();
    }
    let error = last_line(&group[0].record.trial.error_text);
    if error.is_empty() || question.is_release_1 {
        return "every trial failed".into();
    }
    format!(
        "every trial failed, the first with: {}",
        shorten(error, LISTED_BYTES)
    )
}

fn unseen_by_tvm(working: &[&SeriesBest]) -> Miss {
    let loaded = only(working, |series| {
        let setup = &series.record.setup;
        series.reference.status == Status::Timed
            && tuners::named(&setup.workload.tuner).loads(setup)
    });
    let reason = if loaded.is_empty() {
        "TVM's rule sees none of its records: it skips format 0.1 and untimed ones".into()
    } else {
        let places = list(&loaded, target_and_device);
        format!("no record has the target's model or one of its keys; it was tuned for {places}")
    };
    miss(MissKind::OtherTargets, reason, working)
}

fn tuned_elsewhere(query: &BestQuery, asked: &Machine, working: &[&SeriesBest]) -> Miss {
    // A query that names no target would have been content with any.
    let any_target = query.target.is_empty();

    let unnamed = only(working, |series| {
        series.record.device.is_none() && (any_target || Match::between(asked, series).is_some())
    });
    if let Some(device) = &asked.device
        && !unnamed.is_empty()
    {
        let claimable = unnamed
            .iter()
            .find(|series| may_be_own(&query.target, series));
        let reason = match claimable {
            Some(series) => format!(
                "tuned with no device named; if those records are from {device}, \
                 claim them with: {}",
                relabel_command(&series.record, device)
            ),
            None => format!(
                "tuned with no device named, for {}, which may be other hardware than {device}; \
                 `tunedb sources --unnamed` lists the files that have no label",
                list(&unnamed, |series| format!(
                    "{:?}",
                    series.record.setup.target.brief()
                ))
            ),
        };
        return miss(MissKind::UnnamedOnly, reason, &unnamed);
    }

    let other_devices = only(working, |series| {
        let record = &series.record;
        let is_other_device = record.device.is_some() && record.device != asked.device;
        is_other_device && (any_target || asked.target.same_kind(&record.setup.target))
    });
    if !other_devices.is_empty() {
        let devices = list(&other_devices, device);
        let mut reason = format!("tuned only on other devices: {devices}");
        if query.policy == Policy::Closest {
            reason += vendor_note(asked, &other_devices, working);
        }
        return miss(MissKind::OtherDevices, reason, &other_devices);
    }

    let reason = format!(
        "tuned only for other targets: {}",
        list(working, target_and_device)
    );
    miss(MissKind::OtherTargets, reason, working)
}

/// Explains why nothing was borrowed, if vendors are the cause.
fn vendor_note(asked: &Machine, others: &[&SeriesBest], all: &[&SeriesBest]) -> &'static str {
    let related = only(others, |series| Match::between(asked, series).is_some());
    if related.is_empty() || !within_vendor(asked, &related, &related, all).is_empty() {
        ""
    } else if asked.vendor().is_some() {
        "; a config is never borrowed from another vendor"
    } else {
        "; they are of several vendors, and this device's name does not tell its own: \
         give it one that does, with `tunedb devices alias`"
    }
}

/// Whether a series' target says nothing of its hardware, or the query's target says the same.
///
/// Otherwise a pasted command could give one machine's label to the times of another.
fn may_be_own(asked: &Target, series: &SeriesBest) -> bool {
    let target = &series.record.setup.target;
    !has_options(target) || asked.may_mean(target) || asked.same_arch(target)
}

fn has_options(target: &Target) -> bool {
    target.brief() != target.kind()
}

/// A command that is safe to paste into a shell. It leaves the file's other targets alone.
fn relabel_command(record: &Record, device: &Device) -> String {
    let quote = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    let (source, device) = (quote(&record.source.name), quote(device.name()));
    let mut command = format!("tunedb relabel --source={source} --unnamed --device={device}");
    let target = &record.setup.target;
    if has_options(target) {
        command += &format!(" --target={}", quote(target.text().trim()));
    }
    command
}

/// A miss that offers each place of `group` as a choice.
fn miss(kind: MissKind, reason: String, group: &[&SeriesBest]) -> Miss {
    let mut choices: IndexMap<Place, Choice> = IndexMap::new();
    for SeriesBest { record, .. } in group {
        let setup = &record.setup;
        let mut place = tuners::place(setup, record.device.as_ref());
        if kind == MissKind::OtherToolchains {
            // The toolchain is the very thing that the caller has to choose.
            place = place.under_toolchain(&setup.toolchain);
        }

        if let Some(choice) = choices.get_mut(&place) {
            if choice.toolchain != setup.toolchain {
                choice.toolchain.clear();
            }
        } else if choices.len() < CHOICES {
            let choice = Choice {
                setup: setup.clone(),
                device: record.device.clone(),
                toolchain: setup.toolchain.clone(),
            };
            choices.insert(place, choice);
        }
    }
    Miss {
        kind,
        reason,
        choices: choices.into_values().collect(),
    }
}

/// The distinct descriptions of some series, as a list in a sentence.
fn list(group: &[&SeriesBest], describe: impl Fn(&SeriesBest) -> String) -> String {
    let described = group
        .iter()
        .map(|series| shorten(&describe(series), LISTED_BYTES).into());
    let items: Vec<String> = described.sorted().dedup().collect();
    let listed = items.iter().take(LISTED).join(", ");
    match items.len().saturating_sub(LISTED) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

fn device(series: &SeriesBest) -> String {
    device_name(&series.record).into()
}

fn target_and_device(series: &SeriesBest) -> String {
    match series.record.setup.target.text().trim() {
        "" => device(series),
        target => format!("{target:?} on {}", device(series)),
    }
}

fn toolchain(series: &SeriesBest) -> String {
    format!("{:?}", series.record.setup.toolchain)
}
