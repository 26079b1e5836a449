//! Writes a dataset as CSV: a line of column names, and then every feature of every row.

use std::io::{self, Write};

use anyhow::Result;

use super::{
    BufferedFile, DatasetWriter,
    rows::{self, DatasetRow},
};
use crate::wire::pb;

const FIRST_COLUMNS: [&str; 4] = ["y", "sample_weight", "group", "index"];

pub struct CsvWriter<'a> {
    file: BufferedFile<'a>,
    header: &'a pb::DatasetHeader,
}

impl<'a> CsvWriter<'a> {
    pub fn new(mut file: BufferedFile<'a>, header: &'a pb::DatasetHeader) -> Result<Self> {
        write_column_names(&mut file, &header.feature_names)?;
        Ok(Self { file, header })
    }

    /// A row holds only numbers, so nothing in it needs quoting.
    fn write_row(&mut self, row: DatasetRow) -> io::Result<()> {
        let DatasetRow {
            features,
            label,
            weight,
            group,
            index,
        } = row;
        write!(self.file, "{label},{weight},{group},{index}")?;
        let mut features = features.into_iter().peekable();
        for column in 0..self.header.feature_names.len() {
            match features.next_if(|feature| feature.column == column) {
                Some(feature) => write!(self.file, ",{}", feature.value)?,
                None => write!(self.file, ",0")?,
            }
        }
        writeln!(self.file)
    }
}

impl DatasetWriter for CsvWriter<'_> {
    fn write(&mut self, batch: &pb::DatasetRows) -> Result<()> {
        for row in rows::unpack(self.header, batch) {
            self.write_row(row)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _groups: &[pb::DatasetGroup]) -> Result<()> {
        Ok(self.file.flush()?)
    }
}

fn write_column_names(file: &mut impl Write, feature_names: &[String]) -> Result<()> {
    let mut names = Vec::from(FIRST_COLUMNS.map(String::from));
    names.extend(feature_names.iter().map(|name| escape_formula(name)));
    let mut line = csv::Writer::from_writer(Vec::new());
    line.write_record(names)?;
    Ok(file.write_all(&line.into_inner()?)?)
}

/// Names come from other people's files, so a spreadsheet must not run one as a formula.
fn escape_formula(name: &str) -> String {
    if name.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{name}")
    } else {
        name.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn column_names_are_quoted_and_are_never_formulas() {
        let names = ["tile", "a,b", r#"say "x""#, "=1+1", "-a,b"].map(String::from);
        let mut line = Vec::new();
        write_column_names(&mut line, &names).unwrap();
        let expected = r#"y,sample_weight,group,index,tile,"a,b","say ""x""",'=1+1,"'-a,b""#;
        assert_eq!(String::from_utf8(line).unwrap(), format!("{expected}\n"));
    }
}
