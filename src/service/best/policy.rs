//! Chooses which of a workload's series may answer a query. `docs/matching.md` states the rules.
//!
//! These are pure functions. They never compare times: that is left to `winners`.

use itertools::{Itertools, iproduct};

use super::{
    BestQuery, Match, Miss, Policy, lenders,
    matching::{Group, only, within_vendor},
    miss,
    statuses::Statuses,
};
use crate::{
    model::{Device, Machine, SeriesBest, Status, Target},
    service::{naming::are_different_workloads, winners::of_competing_code},
    tuners,
};

/// A query, and what else its decision depends on.
pub struct Question<'a> {
    pub query: &'a BestQuery,
    /// Whether it reads a revision that release 1 wrote, and so keeps release 1's answer.
    pub is_release_1: bool,
    pub statuses: Statuses,
}

/// The series that answer, provided that their winner has this status.
pub struct Offer<'a> {
    pub matched: Match,
    pub status: Status,
    /// One group, or for a borrow one for each machine that could lend, the most alike first.
    pub groups: Vec<Group<'a>>,
    /// The asked machine's series that match as well or better, under any toolchain.
    pub own_series: Group<'a>,
}

/// Of all the series that have the query's lookup hash, those of the one workload that it names.
pub fn named_series<'a>(
    query: &BestQuery,
    all_series: &'a [SeriesBest],
) -> Result<Group<'a>, Miss> {
    let is_named = |series: &&SeriesBest| query.workload.names(&series.record.setup.workload);
    let group: Group = all_series.iter().filter(is_named).collect();
    let Some(first) = group.first() else {
        return Err(miss::never_tried());
    };
    let workload = &first.record.setup.workload;
    if group
        .iter()
        .any(|series| are_different_workloads(workload, &series.record.setup.workload))
    {
        return Err(miss::several_workloads(&group));
    }
    Ok(group)
}

/// Decides among the series of one workload. There must be at least one.
pub fn decide<'a>(question: &Question, all_series: &[&'a SeriesBest]) -> Result<Offer<'a>, Miss> {
    let query = question.query;
    let group = of_answering_code(query, all_series);
    if group.is_empty() {
        return Err(miss::other_code(all_series));
    }
    let asked = asked_machine(query, &group)?;
    let offer = match query.policy {
        Policy::Own | Policy::Closest => closest_match(question, &asked, &group)?,
        Policy::Tvm => as_tvm(question, &asked.target, &group),
    };
    offer.ok_or_else(|| miss::explain(question, &asked, &group, all_series))
}

fn of_answering_code<'a>(query: &BestQuery, group: &[&'a SeriesBest]) -> Group<'a> {
    let has_code = |series: &SeriesBest| series.record.setup.code == query.code;
    if query.policy == Policy::Tvm {
        return only(group, |series| query.code.is_empty() || has_code(series));
    }
    if group.iter().all(|series| has_code(series)) {
        return group.to_vec();
    }
    of_competing_code(group, query.wanted())
}

/// The machine that the query asks about. What it left out is filled in, if there is one choice.
fn asked_machine(query: &BestQuery, group: &[&SeriesBest]) -> Result<Machine, Miss> {
    let device = query.device();
    if !query.target.is_empty() {
        return Ok(Machine {
            target: query.target.clone(),
            device: device
                .or_else(|| device_of_tag(&query.target, group))
                .cloned(),
        });
    }

    let mut choices = group.to_vec();
    if device.is_some() {
        narrow(&mut choices, |series| {
            series.record.device.as_ref() == device
        });
    }
    narrow(&mut choices, |series| {
        query.accepts_toolchain(&series.record.setup.toolchain)
    });

    let first = &choices[0].record;
    let asked = Machine {
        target: first.setup.target.clone(),
        device: device.or(first.device.as_ref()).cloned(),
    };
    // If the device has no records and none may be borrowed, naming a target would not help.
    let misses_anyway = query.policy == Policy::Own && asked.device != first.device;
    let agrees_with_first = |series: &&SeriesBest| {
        let device_is_settled = device.is_some() || series.record.device == first.device;
        device_is_settled && series.record.setup.target.same_options(&first.setup.target)
    };
    if misses_anyway || choices.iter().all(agrees_with_first) {
        Ok(asked)
    } else {
        Err(miss::several_places(&choices))
    }
}

/// The device that a tag's target has as its model, if it has records. TVM logs that model.
fn device_of_tag<'a>(target: &Target, group: &[&'a SeriesBest]) -> Option<&'a Device> {
    let model = target.implied_device()?;
    let mut devices = group
        .iter()
        .filter_map(|series| series.record.device.as_ref());
    devices.find(|device| device.is_called(model))
}

/// Keeps the series that pass the test, unless that would leave none.
fn narrow(group: &mut Group, test: impl Fn(&SeriesBest) -> bool) {
    if group.iter().any(|series| test(series)) {
        group.retain(|series| test(series));
    }
}

/// One kind of series that policies `Own` and `Closest` look for.
struct Preference {
    matched: Match,
    /// The status that at least one of the series' best records must have.
    status: Status,
    /// Whether the query accepts their toolchain.
    has_toolchain: bool,
}

/// What a policy looks for, the most wanted first.
fn preferences(policy: Policy, lends_across_toolchains: bool) -> impl Iterator<Item = Preference> {
    let may_borrow = policy == Policy::Closest;
    let tiers: &[&[Match]] = if may_borrow {
        &[&Match::OWN, &Match::BORROWED]
    } else {
        &[&Match::OWN]
    };
    let toolchains: &[bool] = if may_borrow && lends_across_toolchains {
        &[true, false]
    } else {
        &[true]
    };

    // The tier comes before the status, so a device's own untimed winner beats a borrowed timing.
    tiers.iter().flat_map(move |&tier| {
        iproduct!([Status::Timed, Status::Untimed], tier, toolchains).map(
            |(status, &matched, &has_toolchain)| Preference {
                matched,
                status,
                has_toolchain,
            },
        )
    })
}

/// Policies `Own` and `Closest`. `None` if no series may answer.
fn closest_match<'a>(
    question: &Question,
    asked: &Machine,
    group: &[&'a SeriesBest],
) -> Result<Option<Offer<'a>>, Miss> {
    let Question {
        query, statuses, ..
    } = question;
    let tuner = tuners::named(&group[0].record.setup.workload.tuner);
    let needs_same_toolchain = tuner.needs().same_toolchain;
    let fits = group.iter().map(|&series| Fit {
        series,
        matched: Match::between(asked, series),
        has_toolchain: query.accepts_toolchain(&series.record.setup.toolchain),
    });
    let fits = fits.collect_vec();

    for wanted in preferences(query.policy, !needs_same_toolchain) {
        let fitting = fits.iter().filter(|fit| fit.is(&wanted));
        let mut fitting: Group = fitting.map(|fit| fit.series).collect();
        if wanted.matched.is_borrowed() && statuses.any_has(&fitting, wanted.status) {
            let lenders = lenders_among(&fits, needs_same_toolchain);
            fitting = within_vendor(asked, &fitting, &lenders, group);
        }
        if !statuses.any_has(&fitting, wanted.status) {
            continue;
        }
        let mut toolchains = fitting.iter().map(|series| &series.record.setup.toolchain);
        if needs_same_toolchain && !toolchains.all_equal() {
            return Err(miss::several_toolchains(&fitting));
        }

        return Ok(Some(Offer {
            matched: wanted.matched,
            status: wanted.status,
            groups: answering_groups(question, asked, fitting, &wanted),
            own_series: own_series(&fits, &wanted),
        }));
    }
    Ok(None)
}

/// How one series relates to the query.
struct Fit<'a> {
    series: &'a SeriesBest,
    matched: Option<Match>,
    has_toolchain: bool,
}

impl Fit<'_> {
    fn is(&self, wanted: &Preference) -> bool {
        self.matched == Some(wanted.matched) && self.has_toolchain == wanted.has_toolchain
    }
}

/// The other machines' series that some preference of policy `Closest` takes.
fn lenders_among<'a>(fits: &[Fit<'a>], needs_same_toolchain: bool) -> Group<'a> {
    let may_lend = |fit: &&Fit| {
        let is_borrowed = fit.matched.is_some_and(Match::is_borrowed);
        is_borrowed && (fit.has_toolchain || !needs_same_toolchain)
    };
    fits.iter().filter(may_lend).map(|fit| fit.series).collect()
}

/// The asked machine's series whose failures would count against what is wanted.
fn own_series<'a>(fits: &[Fit<'a>], wanted: &Preference) -> Group<'a> {
    let is_as_close = |matched: Match| !matched.is_borrowed() && matched <= wanted.matched;
    let own = fits
        .iter()
        .filter(|fit| fit.matched.is_some_and(is_as_close));
    own.map(|fit| fit.series).collect()
}

fn answering_groups<'a>(
    question: &Question,
    asked: &Machine,
    fitting: Group<'a>,
    wanted: &Preference,
) -> Vec<Group<'a>> {
    let mut groups = if wanted.matched.is_borrowed() {
        lenders::by_machine(asked, fitting)
    } else {
        vec![fitting]
    };
    groups.retain(|group| question.statuses.any_has(group, wanted.status));
    if !wanted.has_toolchain && !question.is_release_1 {
        let may_lend = |series: &SeriesBest| question.statuses.of(series) == wanted.status;
        for group in &mut groups {
            lenders::keep_nearest_toolchain(group, &question.query.toolchain, may_lend);
        }
    }
    groups
}

/// TVM's `ApplyHistoryBest`: the model, then each key in turn, whatever the kind or the device.
fn as_tvm<'a>(question: &Question, target: &Target, group: &[&'a SeriesBest]) -> Option<Offer<'a>> {
    let query = question.query;
    let offer = |matched, group: Group<'a>| {
        let is_timed = question.statuses.any_has(&group, Status::Timed);
        is_timed.then(|| Offer {
            matched,
            status: Status::Timed,
            groups: vec![group],
            own_series: Group::new(),
        })
    };
    let loaded = only(group, |series| {
        let setup = &series.record.setup;
        tuners::named(&setup.workload.tuner).loads(setup)
            && query.accepts_toolchain(&setup.toolchain)
    });
    let by_model = target.model().and_then(|model| {
        let same_model = only(&loaded, |series| has_model(series, model));
        offer(Match::Model, same_model)
    });
    let by_key = |key| {
        let same_key = only(&loaded, |series| {
            series.record.setup.target.keys().contains(key)
        });
        offer(Match::Key, same_key)
    };
    by_model.or_else(|| target.keys().iter().find_map(by_key))
}

fn has_model(series: &SeriesBest, wanted: &str) -> bool {
    let setup = &series.record.setup;
    let tuner = tuners::named(&setup.workload.tuner);
    setup
        .target
        .model()
        .is_some_and(|model| tuner.loaded_model(model) == wanted)
}
