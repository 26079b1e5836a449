//! Charts, as SVG. However many values one has, its size is bounded.

mod axis;
pub mod comparison;
pub mod sizes;
pub mod trials;

use std::collections::BTreeSet;

use maud::{Markup, html};

use self::axis::Axis;

// The edges of the plot in the SVG's own units, in which y grows downwards.
const LEFT: f64 = 72.0;
const RIGHT: f64 = 584.0;
const TOP: f64 = 30.0;
const BOTTOM: f64 = 226.0;
/// With more values than this, the style sheet draws smaller dots.
const DENSE_VALUES: usize = 1500;
/// The classes for which `style.css` has a colour.
pub const COLOURS: [&str; 8] = ["c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7"];

/// Turns values into coordinates.
struct Plot {
    across: Axis,
    upward: Axis,
}

impl Plot {
    fn x(&self, value: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * self.across.share(value)
    }

    fn y(&self, value: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * self.upward.share(value)
    }

    fn point(&self, across: f64, upward: f64) -> (f64, f64) {
        (self.x(across), self.y(upward))
    }

    /// The axes, and over them `marks`, which stand for this many `values`.
    ///
    /// `summary` is for readers who cannot see it, and `caption` goes under the lower axis.
    fn draw(&self, summary: &str, caption: &str, values: usize, marks: Markup) -> Markup {
        html! {
            svg.chart.dense[values > DENSE_VALUES] viewBox="0 0 600 266"
                role="img" aria-label=(summary)
            {
                @for (value, label) in &self.upward.ticks {
                    @let y = self.y(*value);
                    path.grid d=(across_at(y)) {}
                    text.end x=(LEFT - 8.0) y=(coordinate(y + 4.0)) { (label) }
                }
                path.axis d=(across_at(BOTTOM)) {}
                @for (value, label) in &self.across.ticks {
                    @let x = coordinate(self.x(*value));
                    path.axis d={ "M" (x) " " (BOTTOM) "v4" } {}
                    text x=(x) y=(BOTTOM + 17.0) { (label) }
                }
                text x=((LEFT + RIGHT) / 2.0) y=(BOTTOM + 34.0) { (caption) }
                (marks)
            }
        }
    }
}

fn coordinate(value: f64) -> String {
    format!("{value:.1}")
}

/// The path of a line from the left edge to the right.
fn across_at(y: f64) -> String {
    format!("M{LEFT} {y:.1}H{RIGHT}")
}

/// A path with a dot at each point. Points that would overlap share one, which bounds its size.
fn dots(points: impl Iterator<Item = (f64, f64)>) -> Option<String> {
    let nearest_even = |value: f64| 2 * (value / 2.0).round() as i32;
    let distinct: BTreeSet<(i32, i32)> = points
        .map(|(x, y)| (nearest_even(x), nearest_even(y)))
        .collect();
    let path = distinct.iter().map(|(x, y)| format!("M{x} {y}h0"));
    (!distinct.is_empty()).then(|| path.collect())
}

/// Says what each colour stands for. An entry is a colour's class and its meaning.
fn legend(entries: impl IntoIterator<Item = (&'static str, Markup)>) -> Markup {
    html! {
        ul.legend {
            @for (colour, meaning) in entries {
                li { span class={ "swatch " (colour) } {} span { (meaning) } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_dots_makes_a_path_of_bounded_size() {
        let mut random = fastrand::Rng::with_seed(9);
        let point = |_| (RIGHT * random.f64(), BOTTOM * random.f64());
        let path = dots((0..500_000).map(point)).unwrap();
        assert!(path.len() < 400_000, "{} bytes", path.len());
    }
}
