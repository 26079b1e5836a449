//! Best times against one dimension of a shape, with a line for each setting that measured them.

use itertools::Itertools;
use maud::{Markup, html};

use super::{Axis, BOTTOM, COLOURS, Plot, TOP, coordinate, legend};
use crate::{
    text::display::duration,
    web::{parts::number, url::Url},
};

pub struct Line {
    pub label: Markup,
    /// In order of size.
    pub points: Vec<Point>,
}

pub struct Point {
    pub size: u64,
    pub cost: f64,
    pub link: Url,
}

/// It draws as many lines as there are [`COLOURS`], and marks `own_size`. `None` with no lines.
pub fn chart(lines: &[Line], own_size: u64) -> Option<Markup> {
    let coloured = || COLOURS.into_iter().zip(lines);
    let points = coloured().flat_map(|(_, line)| &line.points).collect_vec();
    if points.is_empty() {
        return None;
    }
    let sizes = points.iter().map(|point| point.size);
    let sizes = sizes.chain([own_size]).sorted().dedup().collect_vec();
    let plot = Plot {
        across: Axis::sizes(&sizes),
        upward: Axis::durations(points.iter().map(|point| point.cost)),
    };
    let own_x = plot.x(own_size as f64);
    let marks = html! {
        path.guide d=(format!("M{own_x:.1} {}V{}", TOP - 8.0, BOTTOM)) {}
        text x=(coordinate(own_x)) y=(TOP - 14.0) { (number(own_size)) }
        @for (colour, line) in coloured() { g.(colour) { (draw_line(line, &plot)) } }
    };
    let summary = format!("The best time at {} sizes", sizes.len());
    Some(html! {
        (plot.draw(&summary, "best time by size", points.len(), marks))
        (legend(coloured().map(|(colour, line)| (colour, line.label.clone()))))
    })
}

fn draw_line(line: &Line, plot: &Plot) -> Markup {
    let position = |point: &Point| plot.point(point.size as f64, point.cost);
    let corners = line.points.iter().map(position);
    let path = corners.map(|(x, y)| format!("{x:.1} {y:.1}")).join("L");
    html! {
        path.line d={ "M" (path) } {}
        @for point in &line.points {
            @let (x, y) = position(point);
            a href=(point.link) {
                circle cx=(coordinate(x)) cy=(coordinate(y)) r="3" {
                    title { (number(point.size)) ": " (duration(point.cost)) }
                }
            }
        }
    }
}
