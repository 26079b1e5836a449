//! What waits for a person, each thing with the page or the command that deals with it.
//!
//! The home page opens on it, so nothing here reads every record.

use maud::{Markup, html};

use super::{
    command::Commands,
    pages::suite,
    parts::{self, Tone, count, cut, number},
    place,
    url::Url,
    visit::Visit,
};
use crate::{
    model::{Device, Revision, Suite, last_line, limits::SUITES},
    service::{FleetTroubles, Matrix, PlaceSummary, Result, Service, SuiteQuery},
    store::WorkloadListing,
    tuners,
};

/// How many parked jobs, queued jobs and misses are looked at.
const FLEET_ROWS: usize = 200;
/// How many of the workloads that changed last have their winners looked at.
const RECENT_WORKLOADS: usize = 200;
/// A winner that was timed once, and leads by less than this, is worth timing again.
const CLOSE_MARGIN: f64 = 0.02;
/// The most suites that are looked at, and the most workloads in all of them.
const RECENT_SUITES: usize = 8;
const SUITE_WORKLOADS: usize = 2000;

struct Item {
    tone: Tone,
    headline: String,
    /// The page that lists what it counts.
    link: Url,
    advice: Markup,
    command: Option<String>,
}

/// `None` if nothing needs attention because nothing is stored. `matrix` is that of no search.
pub async fn section(
    service: &Service,
    visit: &Visit,
    matrix: &Matrix,
    revision: Revision,
) -> Result<Option<Markup>> {
    let commands = &visit.commands;
    let survey = &service.survey;
    let has_fleet = service.fleet.is_on();
    let mut items = Vec::new();
    if has_fleet {
        let troubles = survey.fleet_troubles(FLEET_ROWS, visit.now).await?;
        items.extend(stuck_jobs(&troubles, commands));
        items.extend(bad_workers(&troubles));
        items.extend(misses(&troubles, commands));
    }
    let (untuned, unchecked_suites) = untuned_suites(service, commands, revision).await?;
    items.extend(untuned);
    let everything = WorkloadListing::default();
    let winners = survey
        .winners(&everything, RECENT_WORKLOADS, revision)
        .await?;
    items.extend(doubtful_winners(
        &winners.places,
        has_fleet.then_some(commands),
    ));
    items.extend(only_failed(matrix));
    items.extend(unlabelled(survey.unlabelled_records().await?));

    if items.is_empty() && matrix.operators.is_empty() {
        return Ok(None);
    }
    Ok(Some(html! {
        h2 { "Needs attention" }
        @if items.is_empty() {
            .empty { p { "Nothing does." } }
        } @else {
            ul.attention { @for item in &items { (item.show()) } }
        }
        @if winners.is_incomplete || unchecked_suites > 0 {
            p.note {
                @if winners.is_incomplete {
                    "Winners are checked only for the " (count(winners.workloads, "workload"))
                    " that changed last. "
                }
                @if unchecked_suites > 0 {
                    @let suites = count(unchecked_suites, "older or larger suite");
                    "Not checked: " a href="/suites" { (suites) } "."
                }
            }
        }
    }))
}

impl Item {
    fn show(&self) -> Markup {
        html! {
            li.(self.tone.class()) {
                div { a href=(self.link) { (self.headline) } p { (self.advice) } }
                @if let Some(command) = &self.command { (parts::command(command)) }
            }
        }
    }
}

/// A count that may have stopped at a limit.
fn at_least(things: usize, noun: &str, may_be_more: bool) -> String {
    let start = if may_be_more { "At least " } else { "" };
    format!("{start}{}", count(things, noun))
}

fn stuck_jobs(troubles: &FleetTroubles, commands: &Commands) -> Vec<Item> {
    let FleetTroubles {
        parked, waiting, ..
    } = troubles;
    let in_state = |state| Url::new("/fleet/jobs").with("state", state);
    let mut items = Vec::new();
    if let Some(newest) = parked.first() {
        let jobs = at_least(parked.len(), "job", parked.len() == FLEET_ROWS);
        items.push(Item {
            tone: Tone::Bad,
            headline: format!("{jobs} parked"),
            link: in_state("parked"),
            advice: html! {
                "Job " (newest.id) " failed with: " (cut(last_line(&newest.error), 160))
            },
            command: Some(commands.line(&format!("jobs retry {}", newest.id), &[])),
        });
    }
    if let Some(newest) = waiting.first() {
        let jobs = at_least(waiting.len(), "job", troubles.has_more_queued);
        let reason = newest.wait.as_ref().map_or("", |wait| &wait.reason);
        let need = &newest.need;
        let device = need.device.as_ref().map_or("", Device::name);
        let has_own_worker = tuners::named(&need.workload.tuner).needs().module;
        let function = format!("{}=MODULE:FUNCTION", need.workload.tuner);
        let flags = [
            ("device", device),
            ("tuner", if has_own_worker { "" } else { &function }),
        ];
        items.push(Item {
            tone: Tone::Bad,
            headline: format!("{jobs} that no worker can take"),
            link: in_state("queued"),
            advice: html! { "Job " (newest.id) " waits because " (reason) "." },
            command: Some(format!("python -m {}", commands.line("worker", &flags))),
        });
    }
    items
}

fn bad_workers(troubles: &FleetTroubles) -> Vec<Item> {
    let silent = html! {
        "Start each again, or forget it with " code { "tunedb workers remove NAME" } "."
    };
    let set_aside = html! {
        "Each has failed too many jobs. Once it is mended: " code { "tunedb workers resume NAME" }
    };
    let kinds = [
        (troubles.workers.silent, "silent", silent),
        (troubles.workers.set_aside, "set aside", set_aside),
    ];
    let present = kinds.into_iter().filter(|(workers, ..)| *workers > 0);
    let item = |(workers, state, advice)| Item {
        tone: Tone::Bad,
        headline: format!("{} {state}", count(workers, "worker")),
        link: Url::new("/fleet/workers").with("sort", "-state"),
        advice,
        command: None,
    };
    present.map(item).collect()
}

fn misses(troubles: &FleetTroubles, commands: &Commands) -> Option<Item> {
    let misses = at_least(troubles.misses, "missed workload", troubles.has_more_misses);
    (troubles.misses > 0).then(|| Item {
        tone: Tone::Warn,
        headline: format!("{misses} with no job"),
        link: Url::new("/fleet/misses"),
        advice: html! { "Lookups asked for a config, and their device had none." },
        command: Some(commands.line("jobs create --from-misses", &[])),
    })
}

/// An item for each recent suite that is incomplete on the device that has the most of it.
///
/// It also counts the suites that were not looked at.
async fn untuned_suites(
    service: &Service,
    commands: &Commands,
    revision: Revision,
) -> Result<(Vec<Item>, usize)> {
    let mut suites = service.suites.list("", SUITES).await?;
    suites.sort_by(|a, b| b.create_time.total_cmp(&a.create_time));
    let mut items = Vec::new();
    let mut unchecked = suites.len();
    let mut budget = SUITE_WORKLOADS;
    for suite in suites.iter().take(RECENT_SUITES) {
        if let Some(rest) = budget.checked_sub(suite.workloads) {
            budget = rest;
            unchecked -= 1;
            items.extend(untuned_suite(service, suite, commands, revision).await?);
        }
    }
    Ok((items, unchecked))
}

async fn untuned_suite(
    service: &Service,
    suite: &Suite,
    commands: &Commands,
    revision: Revision,
) -> Result<Option<Item>> {
    let entries = service.suites.entries(suite, 0, suite.workloads).await?;
    let leading = service.survey.devices_of(&entries, 1).await?.pop();
    let query = SuiteQuery {
        label: leading.clone().flatten(),
        ..SuiteQuery::default()
    };
    let totals = service.suites.totals(suite, &query, revision).await?;
    if totals.untuned == 0 {
        return Ok(None);
    }
    let device = query.label.as_ref().map_or("DEVICE", Device::name);
    let flags = [("suite", suite.name.as_str()), ("device", device)];
    let untuned = number(totals.untuned);
    Ok(Some(Item {
        tone: Tone::Warn,
        headline: format!(
            "Suite {}: {untuned} of {} untuned",
            suite.name,
            number(suite.workloads)
        ),
        link: suite::url(suite),
        advice: html! {
            @match &leading {
                Some(Some(device)) => { "That is on " (device) ", which has the most of it." }
                Some(None) => "That is among the unlabelled records, which have the most of it.",
                None => "No device has tuned any of it.",
            }
        },
        command: service
            .fleet
            .is_on()
            .then(|| commands.line("jobs create", &flags)),
    }))
}

/// `commands` is `None` if no job can be made.
fn doubtful_winners(places: &[PlaceSummary], commands: Option<&Commands>) -> Vec<Item> {
    let with_caveat = |word| {
        places
            .iter()
            .filter(move |place| place::has_caveat(place, word))
    };
    let list = |word| Url::new("/winners").with("caveat", word);
    let confirm = |place: &PlaceSummary| {
        let commands = commands.filter(|_| place.best_cost().is_some())?;
        Some(place::confirm_command(place, commands))
    };
    let mut items = Vec::new();

    // Where each toolchain has its own winner, that of an old one is only history.
    let is_in_use = |place: &&PlaceSummary| place::own_toolchain(place).is_empty();
    let outdated: Vec<_> = with_caveat("old_toolchain").filter(is_in_use).collect();
    if let Some(latest) = outdated.first() {
        items.push(Item {
            tone: Tone::Warn,
            headline: format!("{} from an old toolchain", count(outdated.len(), "winner")),
            link: list("old_toolchain"),
            advice: html! {
                "None was tried under its device's latest. See first: " (link_to(latest)) "."
            },
            command: confirm(latest),
        });
    }

    let is_close = |place: &&PlaceSummary| place.margin.is_some_and(|lead| lead < CLOSE_MARGIN);
    let close: Vec<_> = with_caveat("unconfirmed").filter(is_close).collect();
    if let Some(latest) = close.first() {
        items.push(Item {
            tone: Tone::Warn,
            headline: format!("{} that may be noise", count(close.len(), "winner")),
            link: list("unconfirmed").with("sort", "margin"),
            advice: html! {
                "Each was timed once, and leads by under " (100.0 * CLOSE_MARGIN) "%"
                ". See first: " (link_to(latest)) "."
            },
            command: confirm(latest),
        });
    }
    items
}

fn link_to(place: &PlaceSummary) -> Markup {
    let workload = &place::setup(place).workload;
    let link = parts::workload_url(workload).with_device(place.device());
    html! { a href=(link) { (cut(&parts::title(workload), 40)) } }
}

fn only_failed(matrix: &Matrix) -> Option<Item> {
    let failed = matrix
        .operators
        .iter()
        .map(|operator| operator.total().failed);
    let failed = failed.sum::<u64>();
    (failed > 0).then(|| Item {
        tone: Tone::Warn,
        headline: format!("{} with only failures", count(failed, "workload")),
        link: Url::new("/workloads").with("state", "failed"),
        advice: html! { "Nothing worked for them on some device. Their pages give the causes." },
        command: None,
    })
}

fn unlabelled(records: u64) -> Option<Item> {
    (records > 0).then(|| Item {
        tone: Tone::Plain,
        headline: format!("{} in unlabelled files or runs", count(records, "record")),
        link: Url::new("/sources").with("state", "unlabelled"),
        advice: html! {
            "They name no device, so they may mix machines. The list has a command for each."
        },
        command: None,
    })
}
