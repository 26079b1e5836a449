//! The form that asks for a comparison, and the comparison below it.

use axum::{extract::State, response::Html};
use http::StatusCode;
use maud::{Markup, html};

use super::snapshots::SNAPSHOTS;
use crate::{
    model::{Filter, Invalid, Target, TargetFilter, limits::SUITES},
    service::{At, Axis, CompareQuery, DEFAULT_THRESHOLD, RecordQuery, Result, Service},
    web::{
        Site, comparison,
        layout::{self, ErrorPage, Tab},
        lists, parts,
        url::{Url, device_parameter},
        visit::Visit,
    },
};

/// How many values the form suggests for a side.
const SUGGESTIONS: usize = 300;

/// What the sides may differ in.
#[derive(Clone, Copy)]
struct Kind {
    axis: Axis,
    /// As the command line and the parameter `axis` have it.
    word: &'static str,
    title: &'static str,
    /// What to type for a side.
    hint: &'static str,
}

const KINDS: [Kind; 5] = [
    Kind {
        axis: Axis::At,
        word: "at",
        title: "Snapshots",
        hint: "snapshot, revision or latest",
    },
    Kind {
        axis: Axis::Toolchain,
        word: "toolchain",
        title: "Toolchains",
        hint: "toolchain, or a part of it",
    },
    Kind {
        axis: Axis::Device,
        word: "device",
        title: "Devices",
        hint: "device",
    },
    Kind {
        axis: Axis::Code,
        word: "code",
        title: "Codes",
        hint: "code",
    },
    Kind {
        axis: Axis::Source,
        word: "source",
        title: "Sources",
        hint: "file, folder or run",
    },
];

/// The page of a comparison. With an empty side, it is the form.
pub fn url(axis: &str, before: impl ToString, after: impl ToString) -> Url {
    let form = Url::new("/compare").with("axis", axis);
    form.with("before", before).with("after", after)
}

pub async fn page(
    State(Site { service, .. }): State<Site>,
    visit: Visit,
) -> Result<(StatusCode, Html<String>), ErrorPage> {
    let url = &visit.url;
    let kind = url
        .choice("axis", &KINDS, |kind| kind.word)?
        .unwrap_or(KINDS[0]);
    let is_asked = !url.text("before").is_empty() && !url.text("after").is_empty();

    // A mistyped side must not cost the reader the form.
    let (status, outcome) = if is_asked {
        match outcome(&service, kind, &visit).await {
            Ok(outcome) => (StatusCode::OK, outcome),
            Err(error) => (
                error.status(),
                html! { .empty { p.error { (error.message()) } } },
            ),
        }
    } else {
        (
            StatusCode::OK,
            html! { .empty { p { "Name both sides to compare their winners." } } },
        )
    };
    let body = html! {
        nav.kinds aria-label="What to compare" {
            @for other in KINDS {
                a href=(self::url(other.word, "", "").with("suite", url.text("suite")))
                    aria-current=[(other.word == kind.word).then_some("true")] { (other.title) }
            }
        }
        (form(&service, kind, url).await?)
        (outcome)
    };
    Ok((status, layout::page(Tab::Compare, "Compare", body)))
}

async fn outcome(service: &Service, kind: Kind, visit: &Visit) -> Result<Markup, ErrorPage> {
    let url = &visit.url;
    let comparison = service.comparisons.browse(query(kind, url)?).await?;
    let threshold = threshold_percent(url)?.map(|percent| format!("{percent}%"));
    let mut flags = ["tuner", "name", "device", "target", "toolchain", "suite"]
        .map(|name| (name, url.text(name)))
        .to_vec();
    flags.push(("threshold", threshold.as_deref().unwrap_or_default()));
    flags.push(("rank", url.text("rank")));
    let start = format!("compare {} --check", kind.word);
    let sides = [url.text("before"), url.text("after")];
    Ok(html! {
        (comparison::show(service, &comparison, url).await?)
        h3 { "The same, as a check that fails on a slowdown" }
        (parts::command(&visit.commands.with_arguments(&start, &sides, &flags)))
    })
}

fn query(kind: Kind, url: &Url) -> Result<CompareQuery, Invalid> {
    let search = url.search()?;
    let target = Target::parse(url.text("target"))?;
    let filter = Filter {
        tuner: search.tuner,
        name: url.checked("name")?.into(),
        device: search.device,
        target: (!target.is_empty()).then(|| TargetFilter::Having(target.into())),
        toolchain: url.toolchain()?.into(),
        ..Filter::default()
    };
    let threshold = threshold_percent(url)?.map(|percent| percent / 100.0);
    Ok(CompareQuery {
        axis: kind.axis,
        // The service checks the sides.
        before: url.text("before").into(),
        after: url.text("after").into(),
        records: RecordQuery {
            filter,
            suite: url.checked("suite")?.into(),
            ..RecordQuery::default()
        },
        at: At::Latest,
        threshold: threshold.unwrap_or(DEFAULT_THRESHOLD),
        rank: url.rank()?,
    })
}

fn threshold_percent(url: &Url) -> Result<Option<f64>, Invalid> {
    let percent: Option<f64> = url.parsed("threshold")?;
    if percent.is_some_and(|percent| !percent.is_finite() || percent < 0.0) {
        return Err(url.invalid("threshold"));
    }
    Ok(percent)
}

async fn form(service: &Service, kind: Kind, url: &Url) -> Result<Markup> {
    let (tuners, devices) = service.survey.tuners_and_devices().await?;
    let devices = || devices.iter().map(Option::as_ref).map(device_parameter);
    let suites = service.suites.list("", SUITES).await?;
    let suggestions = match kind.axis {
        Axis::At => snapshot_names(service).await?,
        Axis::Toolchain => toolchain_names(service).await?,
        Axis::Device => devices().map(str::to_owned).collect(),
        Axis::Code => service.survey.recent_codes(SUGGESTIONS).await?,
        Axis::Source => service.survey.search_sources(&[], SUGGESTIONS).await?,
    };
    Ok(html! {
        form action=(url.path()) {
            input type="hidden" name="axis" value=(kind.word);
            .sides {
                (lists::text_box(url, "before", &format!("Before: {}", kind.hint), &suggestions))
                (lists::text_box(url, "after", &format!("After: {}", kind.hint), &suggestions))
            }
            (lists::menu(url, "suite", suites.iter().map(|suite| suite.name.as_str())))
            (lists::menu(url, "tuner", tuners.iter().map(String::as_str)))
            @if kind.axis != Axis::Device { (lists::menu(url, "device", devices())) }
            (lists::text_box(url, "name", "Part of a name", &[]))
            (lists::text_box(url, "target", "Target", &[]))
            @if kind.axis != Axis::Toolchain {
                (lists::text_box(url, "toolchain", "Toolchain", &[]))
            }
            (lists::rank_menu(url))
            label {
                "Threshold"
                input type="number" name="threshold" min="0" step="any"
                    value=(url.text("threshold")) placeholder=(100.0 * DEFAULT_THRESHOLD);
                "%"
            }
            button { "Compare" }
        }
    })
}

/// `latest`, and then the snapshots of the latest revisions.
async fn snapshot_names(service: &Service) -> Result<Vec<String>> {
    let mut snapshots = service.revisions.snapshots("", SNAPSHOTS).await?;
    snapshots.sort_by_key(|snapshot| -snapshot.revision);
    let names = snapshots.into_iter().map(|snapshot| snapshot.name);
    Ok(["latest".into()]
        .into_iter()
        .chain(names)
        .take(SUGGESTIONS)
        .collect())
}

async fn toolchain_names(service: &Service) -> Result<Vec<String>> {
    let revision = service.revisions.resolve(&At::Latest).await?;
    // The records that name no toolchain come first, so this passes over them.
    let named =
        service
            .inventory
            .toolchains(RecordQuery::default(), revision, Some(""), SUGGESTIONS);
    Ok(named.await?.into_iter().map(|counts| counts.name).collect())
}
