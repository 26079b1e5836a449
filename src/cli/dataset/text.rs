//! A data set as svmlight or CSV.

use std::io::Write;

use anyhow::Result;

use super::{
    Out, Sink,
    rows::{self, Row},
};
use crate::wire::pb;

pub struct Text<'a> {
    out: Out<'a>,
    header: &'a pb::DatasetHeader,
    is_csv: bool,
    is_first: bool,
}

/// Quotes a name, and keeps a spreadsheet from taking it for a formula.
fn csv_field(name: &str) -> String {
    let guard = if name.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    if name.contains([',', '"']) {
        format!("\"{guard}{}\"", name.replace('"', "\"\""))
    } else {
        format!("{guard}{name}")
    }
}

impl<'a> Text<'a> {
    pub fn svmlight(out: Out<'a>, header: &'a pb::DatasetHeader) -> Self {
        Self {
            out,
            header,
            is_csv: false,
            is_first: true,
        }
    }

    pub fn csv(out: Out<'a>, header: &'a pb::DatasetHeader) -> Result<Self> {
        let mut text = Self {
            is_csv: true,
            ..Self::svmlight(out, header)
        };
        let names: String = header
            .feature_names
            .iter()
            .map(|name| format!(",{}", csv_field(name)))
            .collect();
        writeln!(text.out, "y,sample_weight,group,index{names}")?;
        Ok(text)
    }

    fn csv_row(
        &mut self,
        Row {
            features,
            label,
            weight,
            group,
            index,
        }: Row,
    ) -> Result<()> {
        write!(self.out, "{label},{weight},{group},{index}")?;
        let mut features = features.into_iter().peekable();
        for column in 0..self.header.feature_names.len() {
            match features.next_if(|feature| feature.0 == column) {
                Some((_, value)) => write!(self.out, ",{value}")?,
                None => write!(self.out, ",0")?,
            }
        }
        Ok(writeln!(self.out)?)
    }

    fn svmlight_row(
        &mut self,
        Row {
            mut features,
            label,
            weight,
            group,
            index,
        }: Row,
    ) -> Result<()> {
        // Readers guess the base and the width from the columns that they see, so the first row shows both ends.
        if let Some(last) = self
            .header
            .feature_names
            .len()
            .checked_sub(1)
            .filter(|_| self.is_first)
        {
            features.extend([0, last].map(|column| (column, rows::Float::Single(0.0))));
            features.sort_by_key(|feature| feature.0);
            features.dedup_by_key(|feature| feature.0);
        }
        self.is_first = false;
        write!(self.out, "{label} qid:{group}")?;
        for (column, value) in features {
            write!(self.out, " {column}:{value}")?;
        }
        Ok(writeln!(self.out, " # index {index} weight {weight}")?)
    }
}

impl Sink for Text<'_> {
    fn write(&mut self, batch: &pb::DatasetRows) -> Result<()> {
        let rows = rows::unpack(self.header, batch);
        rows.into_iter().try_for_each(|row| {
            if self.is_csv {
                self.csv_row(row)
            } else {
                self.svmlight_row(row)
            }
        })
    }

    fn finish(mut self: Box<Self>, _: &[pb::DatasetGroup]) -> Result<()> {
        Ok(self.out.flush()?)
    }
}
