//! A comparison: each workload's ratio against its first time, both on logarithmic scales.
//!
//! The workloads that matter most are at the top right: they took long, and became slower.

use maud::{Markup, html};

use super::{Axis, Plot, across_at, coordinate, dots, legend};
use crate::{service::Change, web::parts::count};

/// How many of the slowest and of the fastest have their name on hover.
const NAMED: usize = 25;

pub struct Dot<'a> {
    pub name: &'a str,
    /// Seconds.
    pub before: f64,
    pub ratio: f64,
    pub change: Change,
    pub within_noise: bool,
}

impl Dot<'_> {
    fn colour(&self) -> &'static str {
        match self.change {
            Change::Slower | Change::Faster if self.within_noise => "noisy",
            Change::Slower => "slower",
            Change::Faster => "faster",
            _ => "grey",
        }
    }
}

/// The highest ratio must come first. `None` with no dots.
pub fn chart(all: &[Dot], threshold: f64) -> Option<Markup> {
    if all.is_empty() {
        return None;
    }
    let limits = [1.0 + threshold, 1.0 / (1.0 + threshold)];
    let plot = Plot {
        across: Axis::durations(all.iter().map(|dot| dot.before)),
        upward: Axis::ratios(all.iter().map(|dot| dot.ratio).chain(limits)),
    };
    let point = |dot: &Dot| plot.point(dot.before, dot.ratio);
    let with_colour = |colour| all.iter().filter(move |dot| dot.colour() == colour);
    let meanings = [
        ("grey", "within the threshold"),
        ("noisy", "within noise"),
        ("faster", "faster"),
        ("slower", "slower"),
    ];
    let slowest = with_colour("slower").take(NAMED);
    let fastest = with_colour("faster").rev().take(NAMED);

    let marks = html! {
        path.axis d=(across_at(plot.y(1.0))) {}
        @for limit in limits { path.guide d=(across_at(plot.y(limit))) {} }
        @for (colour, _) in meanings {
            path.dots.timed.(colour) d=[dots(with_colour(colour).map(point))] {}
        }
        @for dot in slowest.chain(fastest) {
            @let (x, y) = point(dot);
            circle.(dot.colour()) cx=(coordinate(x)) cy=(coordinate(y)) r="3.5" {
                title { (format!("{:.2}× {}", dot.ratio, dot.name)) }
            }
        }
    };
    let summary = format!("The ratios of {}", count(all.len(), "workload"));
    let caption = "time after ÷ time before, against the time before";
    let used = meanings.into_iter().rev();
    let used = used.filter(|(colour, _)| with_colour(colour).next().is_some());
    Some(html! {
        (plot.draw(&summary, caption, all.len(), marks))
        (legend(used.map(|(colour, meaning)| (colour, html! { (meaning) }))))
    })
}
