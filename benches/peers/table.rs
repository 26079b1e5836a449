//! Prints the Markdown table of results, one comparison to a row.

/// A measured number, with the words that follow it in its cell.
#[derive(Clone, Copy)]
pub struct Figure<'a> {
    value: f64,
    unit: &'a str,
}

pub const fn figure(value: f64, unit: &str) -> Figure<'_> {
    Figure { value, unit }
}

/// What the ratio of a row's two figures should be.
#[derive(Clone, Copy)]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
    None,
}

pub fn header() {
    println!("| Work | Figure | Against | Ratio | Target |");
    println!("|---|---|---|---|---|");
}

/// Prints one comparison. The ratio is the first figure over the second.
pub fn row(work: &str, first: Figure, second: Figure, goal: Goal) {
    let ratio = first.value / second.value;
    let verdict = |met: bool| if met { "met" } else { "**missed**" };
    let goal = match goal {
        Goal::AtLeast(bound) => format!("≥ {bound}: {}", verdict(ratio >= bound)),
        Goal::AtMost(bound) => format!("≤ {bound}: {}", verdict(ratio <= bound)),
        Goal::None => String::new(),
    };
    let cell = |figure: Figure| format!("{} {}", rounded(figure.value), figure.unit);
    println!(
        "| {work} | {} | {} | {} | {goal} |",
        cell(first),
        cell(second),
        rounded(ratio)
    );
}

pub fn rounded(value: f64) -> String {
    match value {
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}
