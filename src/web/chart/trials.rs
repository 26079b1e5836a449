//! The trials of a place, and the best so far, on a logarithmic scale.

use itertools::Itertools;
use maud::{Markup, html};

use super::{Axis, COLOURS, LEFT, Plot, RIGHT, coordinate, dots, legend};
use crate::{
    model::{RecordRef, SetAside, Status},
    service::{PlaceTrial, Trials},
    text::display::{date, duration},
    web::parts::{self, count, number},
};

/// Failed trials have no time, so they get a row of their own above the plot.
const FAILED_ROW: f64 = 12.0;

/// What the lower axis shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Across {
    StoredOrder,
    Date,
}

impl Across {
    fn value(self, trial: &PlaceTrial) -> f64 {
        match self {
            Self::StoredOrder => trial.number as f64,
            Self::Date => trial.record.time,
        }
    }
}

/// `None` unless two trials are timed or have failed, and one is timed.
pub fn chart(trials: &Trials, winner: Option<RecordRef>, across: Across) -> Option<Markup> {
    let with_status = |status| {
        let all = trials.all.iter();
        all.filter(move |trial| trial.record.status == status)
    };
    let failed = with_status(Status::Failed).collect_vec();
    let mut timed = with_status(Status::Timed).collect_vec();
    // A trial that newer evidence has replaced stays, since it shows what an upgrade changed.
    timed.retain(|trial| matches!(trial.set_aside, None | Some(SetAside::Outdated)));
    if timed.is_empty() || timed.len() + failed.len() < 2 {
        return None;
    }
    timed.sort_by(|a, b| across.value(a).total_cmp(&across.value(b)));

    let (lower_axis, caption) = lower_axis(trials, across);
    let plot = Plot {
        across: lower_axis,
        upward: Axis::durations(timed.iter().map(|trial| trial.record.cost)),
    };
    let point = |trial: &PlaceTrial| plot.point(across.value(trial), trial.record.cost);
    let failure = |trial: &&PlaceTrial| (plot.x(across.value(trial)), FAILED_ROW);

    let is_winner = |trial: &&PlaceTrial| winner.is_some_and(|won| won.seq == trial.record.seq);
    let winner = timed.iter().copied().find(is_winner);
    let mut summary = count(trials.all.len(), "trial");
    if let Some(won) = winner {
        let time = duration(won.record.cost);
        summary += &format!("; the best, {time}, is trial {}", number(won.number));
    }

    let style = |trial: &&&PlaceTrial| (colour(trials, trial.toolchain), trial.set_aside.is_some());
    let by_style = timed.iter().into_group_map_by(style);
    let counting = timed.iter().filter(|trial| trial.set_aside.is_none());
    let marks = html! {
        @if let Some(path) = dots(failed.iter().map(failure)) {
            text.end x=(LEFT - 8.0) y=(FAILED_ROW + 4.0) { "failed" }
            path.dots.failed d=(path) {}
        }
        @for ((colour, is_replaced), some) in by_style.iter().sorted_by_key(|(style, _)| *style) {
            path.dots.timed.replaced[*is_replaced].(colour)
                d=[dots(some.iter().map(|trial| point(trial)))] {}
        }
        path.best d=[staircase(counting.map(|trial| point(trial)))] {}
        @if let Some((x, y)) = winner.map(point) {
            circle.winner cx=(coordinate(x)) cy=(coordinate(y)) r="4.5" { title { (summary) } }
        }
    };
    Some(html! {
        (plot.draw(&summary, &caption, timed.len(), marks))
        @if trials.toolchains.len() > 1 { (toolchain_legend(trials)) }
        @if timed.iter().any(|trial| trial.set_aside.is_some()) {
            p.note { "A pale dot is a trial that newer evidence has replaced." }
        }
    })
}

fn lower_axis(trials: &Trials, across: Across) -> (Axis, String) {
    if across == Across::StoredOrder {
        let caption = "trials in stored order, and the best so far";
        return (Axis::numbers(trials.all.len()), caption.into());
    }
    let times = trials.all.iter().map(|trial| trial.record.time);
    let first = times.clone().fold(f64::INFINITY, f64::min);
    let caption = format!("trials from {}, and the best so far", date(first));
    (Axis::dates(times), caption)
}

/// A lone toolchain is grey. So are the oldest, if there are more toolchains than colours.
fn colour(trials: &Trials, toolchain: usize) -> &'static str {
    let toolchains = trials.toolchains.len();
    match toolchain.checked_sub(toolchains.saturating_sub(COLOURS.len())) {
        Some(position) if toolchains > 1 => COLOURS[position],
        _ => "grey",
    }
}

fn toolchain_legend(trials: &Trials) -> Markup {
    let entry = |(position, toolchain): (usize, &String)| {
        let colour = colour(trials, position);
        let meaning = html! {
            @if !COLOURS.contains(&colour) {
                "earlier toolchains"
            } @else if toolchain.is_empty() {
                i { "no toolchain" }
            } @else {
                (parts::toolchain(toolchain))
            }
        };
        (colour, meaning)
    };
    let entries = trials.toolchains.iter().enumerate().map(entry);
    legend(entries.unique_by(|(colour, _)| *colour))
}

/// The path of the best time so far, through points that go from left to right.
fn staircase(points: impl Iterator<Item = (f64, f64)>) -> Option<String> {
    let mut corners: Vec<(f64, f64)> = Vec::new();
    for (x, y) in points {
        // A faster trial is further down.
        if corners.last().is_none_or(|&(_, lowest)| y > lowest) {
            // Of the steps that share a column only the last is drawn, which bounds the size.
            corners.pop_if(|(previous_x, _)| *previous_x == x.round());
            corners.push((x.round(), y));
        }
    }
    let (first_x, first_y) = corners.first()?;
    let stairs = corners.iter().map(|(x, y)| format!("H{x}V{y:.1}")).join("");
    Some(format!("M{first_x} {first_y:.1}{stairs}H{RIGHT}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_a_trial_that_beats_all_before_it() {
        let points = [
            (80.0, 50.0),
            (90.0, 40.0),
            (99.9, 60.0),
            (100.0, 70.0),
            (110.0, 70.0),
        ];
        let path = staircase(points.into_iter()).unwrap();
        assert_eq!(path, "M80 50.0H80V50.0H100V70.0H584");
    }
}
