//! Tables. A column's title is a link that sorts by it, so sorting needs no script.
//!
//! The parameter `sort` names the column. A dash in front of the name puts the highest first.

use std::{borrow::Borrow, cmp::Ordering};

use itertools::Itertools;
use maud::{Markup, html};

use super::{
    lists::{self, ROWS},
    url::Url,
};
use crate::model::Invalid;

/// The columns of a table, each with the way in which it orders rows.
pub struct Table<Row: 'static>(pub &'static [Column<Row>]);

pub struct Column<Row> {
    /// One that ends in `>` heads a column of numbers, and is set to the right without that mark.
    title: &'static str,
    order: Order<Row>,
    /// Which way the first click sorts.
    starts_descending: bool,
}

enum Order<Row> {
    Fixed,
    Text(fn(&Row) -> String),
    /// Rows that have no number come last, whichever way they are sorted.
    Number(fn(&Row) -> Option<f64>),
    /// The page has the database sort them.
    Stored,
}

/// How the reader has asked for a table to be sorted.
pub struct Sort<Row: 'static> {
    column: &'static Column<Row>,
    pub is_descending: bool,
}

impl<Row> Column<Row> {
    /// One that cannot be sorted by.
    pub const fn fixed(title: &'static str) -> Self {
        Self::new(title, Order::Fixed)
    }

    pub const fn text(title: &'static str, text: fn(&Row) -> String) -> Self {
        Self::new(title, Order::Text(text))
    }

    pub const fn number(title: &'static str, number: fn(&Row) -> Option<f64>) -> Self {
        Self::new(title, Order::Number(number))
    }

    pub const fn stored(title: &'static str) -> Self {
        Self::new(title, Order::Stored)
    }

    /// Makes the first click put the highest first.
    pub const fn highest_first(mut self) -> Self {
        self.starts_descending = true;
        self
    }

    const fn new(title: &'static str, order: Order<Row>) -> Self {
        Self {
            title,
            order,
            starts_descending: false,
        }
    }

    /// Its name in the parameter `sort`, or `None` if it cannot be sorted by.
    fn name(&self) -> Option<String> {
        let words = self.title.trim_end_matches('>').to_lowercase();
        (!matches!(self.order, Order::Fixed)).then(|| words.replace(' ', "_"))
    }

    fn heading(&self, url: &Url) -> Markup {
        let Some(name) = self.name() else {
            return plain_heading(self.title);
        };
        let descending = format!("-{name}");
        let (state, next) = match url.text("sort") {
            sort if sort == name => (Some("ascending"), descending),
            sort if sort == descending => (Some("descending"), name),
            _ if self.starts_descending => (None, descending),
            _ => (None, name),
        };
        html! {
            th.number[self.title.ends_with('>')] aria-sort=[state] {
                a.sort href=(url.first_page().with("sort", next)) {
                    (self.title.trim_end_matches('>'))
                }
            }
        }
    }
}

impl<Row> Sort<Row> {
    /// The column's name, without the dash.
    pub fn name(&self) -> String {
        self.column.name().unwrap_or_default()
    }

    /// Rows that are equal keep their order.
    fn apply<Item: Borrow<Row>>(&self, rows: &mut Vec<Item>) {
        let turned = |order: Ordering| {
            if self.is_descending {
                order.reverse()
            } else {
                order
            }
        };
        match self.column.order {
            Order::Fixed | Order::Stored => {}
            Order::Text(text) => {
                let with_key = |row: Item| (natural_key(&text(row.borrow())), row);
                let keyed = rows.drain(..).map(with_key);
                let sorted = keyed.sorted_by(|(a, _), (b, _)| turned(a.cmp(b)));
                rows.extend(sorted.map(|(_, row)| row));
            }
            Order::Number(number) => {
                rows.sort_by(|a, b| match (number(a.borrow()), number(b.borrow())) {
                    (Some(a), Some(b)) => turned(a.total_cmp(&b)),
                    (a, b) => a.is_none().cmp(&b.is_none()),
                });
            }
        }
    }
}

impl<Row> Table<Row> {
    /// `None` if the reader has chosen no column.
    pub fn chosen_sort(&self, url: &Url) -> Result<Option<Sort<Row>>, Invalid> {
        let text = url.text("sort");
        if text.is_empty() {
            return Ok(None);
        }
        let name = text.strip_prefix('-').unwrap_or(text);
        let is_named = |column: &&Column<Row>| column.name().is_some_and(|own| own == name);
        let column = self.0.iter().find(is_named);
        Ok(Some(Sort {
            column: column.ok_or_else(|| url.invalid("sort"))?,
            is_descending: name != text,
        }))
    }

    pub fn sort(&self, rows: &mut Vec<impl Borrow<Row>>, url: &Url) -> Result<(), Invalid> {
        if let Some(sort) = self.chosen_sort(url)? {
            sort.apply(rows);
        }
        Ok(())
    }

    /// Sorts a whole list, and leaves the rows of the asked page. It gives the next page's number.
    pub fn keep_page(&self, rows: &mut Vec<Row>, url: &Url) -> Result<Option<usize>, Invalid> {
        self.sort(rows, url)?;
        let (range, next) = url.page_range(rows.len(), ROWS)?;
        rows.truncate(range.end);
        rows.drain(..range.start);
        Ok(next)
    }

    /// The asked page of a whole list, and links to the others.
    pub fn paged(
        &self,
        mut rows: Vec<Row>,
        url: &Url,
        row: impl Fn(&Row) -> Markup,
    ) -> Result<Markup, Invalid> {
        let next = self.keep_page(&mut rows, url)?;
        Ok(html! {
            (self.show(url, rows.iter().map(row)))
            (lists::pager(url, next))
        })
    }

    /// Rows that are in order already. The titles link to `url`.
    pub fn show(&self, url: &Url, rows: impl IntoIterator<Item = Markup>) -> Markup {
        frame(self.0.iter().map(|column| column.heading(url)), rows)
    }
}

/// A short table whose order is part of what it says. Its titles are as those of a [`Column`].
pub fn plain(titles: &[&str], rows: impl IntoIterator<Item = Markup>) -> Markup {
    frame(titles.iter().map(|title| plain_heading(title)), rows)
}

fn plain_heading(title: &str) -> Markup {
    html! { th.number[title.ends_with('>')] { (title.trim_end_matches('>')) } }
}

fn frame(headings: impl Iterator<Item = Markup>, rows: impl IntoIterator<Item = Markup>) -> Markup {
    html! {
        .scroll {
            table {
                thead { tr { @for heading in headings { (heading) } } }
                tbody { @for row in rows { (row) } }
            }
        }
    }
}

/// Text that sorts without regard to case, and with `job-9` before `job-10`.
fn natural_key(text: &str) -> String {
    let mut key = String::new();
    for (is_number, run) in &text.to_lowercase().chars().chunk_by(char::is_ascii_digit) {
        let run: String = run.collect();
        if is_number {
            // The shorter number is the lower.
            key += &format!("{:03}", run.len());
        }
        key += &run;
    }
    key
}
