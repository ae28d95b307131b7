//! The receivers' table, as spreadsheets, scripts and text editors save it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::common::{Failure, Outcome};

/// The space comes last, since it also parts the words of a title.
const DELIMITERS: [char; 5] = [',', ';', '\t', '|', ' '];
const METRES: [&str; 5] = ["m", "metre", "metres", "meter", "meters"];
const SUMMARIES: [&str; 5] = ["total", "grand total", "sum", "mean", "average"];
const MOST_BYTES: u64 = 64 << 20;

/// A row that is not blank, with its cells trimmed.
struct Row {
    line: u64,
    cells: Vec<String>,
}

struct Table {
    delimiter: char,
    header: Row,
    rows: Vec<Row>,
}

pub fn read(path: &Path, axes: usize) -> Outcome<Vec<Vec<f64>>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MOST_BYTES).read_to_end(&mut bytes)? as u64 == MOST_BYTES {
        return Err("a table of receivers must be smaller than 64 MiB".into());
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    // `csv` counts lines by their line feeds alone.
    let mut table = Table::find(&text.replace("\r\n", "\n").replace('\r', "\n"))?;

    let mut columns = Vec::new();
    for axis in ['x', 'y', 'z'] {
        match table.column(axis)? {
            Some(column) => columns.push(column),
            None if axis == 'y' && axes == 2 => {}
            None => return Err(table.header.error(format!("there is no column {axis}"))),
        }
    }
    table.keep_receivers(&columns)?;
    table.check_cells(&columns)?;
    table.check_units()?;

    let mut positions = Vec::new();
    for row in &table.rows {
        let position = columns.iter().map(|&column| table.coordinate(row, column));
        positions.push(position.collect::<Outcome<Vec<_>>>()?);
    }
    table.check_decimal_marks(&columns)?;

    if columns.len() > axes {
        let plane = positions[0][1];
        for (row, position) in table.rows.iter().zip(&mut positions) {
            let y = position.remove(1);
            if y != plane {
                let cause = format!("y changes from {plane} to {y}, but the model has 2 axes");
                return Err(row.error(cause + ": give only x and z"));
            }
        }
    }
    Ok(positions)
}

impl Table {
    /// The header is the first row that names x and another axis, and it settles the delimiter.
    /// What stands above it is a title, a comment or Excel's `sep=;`.
    fn find(text: &str) -> Outcome<Self> {
        for delimiter in DELIMITERS {
            let mut rows = split(text, delimiter)?;
            let Some(place) = rows.iter().position(Row::is_header) else {
                continue;
            };
            let (body, mut header) = (rows.split_off(place + 1), rows.remove(place));
            if let Some(row) = rows.iter().find(|row| row.is_numbers()) {
                return Err(row.error("these numbers stand above the header".into()));
            }
            // In NumPy's `# x z`, the mark is not a column.
            if delimiter == ' ' && header.cells[0] == "#" {
                header.cells.remove(0);
            }
            return Ok(Self {
                delimiter,
                header,
                rows: body,
            });
        }
        let Some(first) = split(text, ',')?.into_iter().next() else {
            return Err("it is empty".into());
        };
        Err(first.error("there is no header that names the columns x,z or x,y,z".into()))
    }

    /// The one column that gives `axis` in metres. Beside it, one such as `x_error` is ignored.
    fn column(&self, axis: char) -> Outcome<Option<usize>> {
        let names = &self.header.cells;
        let named = (0..names.len()).filter_map(|i| Some((i, unit_of(&names[i], axis)?)));
        let (metric, other): (Vec<_>, Vec<_>) = named.partition(|(_, unit)| is_metres(unit));
        let cause = match (&metric[..], &other[..]) {
            ([], []) => return Ok(None),
            ([(column, _)], _) => return Ok(Some(*column)),
            ([], [(column, _), ..]) => {
                let name = &names[*column];
                format!("the column {name:?} may not be {axis} in metres: give one named {axis}")
            }
            _ => format!("more than one column is named {axis}"),
        };
        Err(self.header.error(cause))
    }

    /// Drops comments, and a row of units under the header.
    fn keep_receivers(&mut self, columns: &[usize]) -> Outcome {
        let is_units = |row: &Row| columns.iter().all(|&i| METRES.contains(&row.cell(i)));
        let is_comment = |row: &Row| match row.cell(0) {
            "#" => self.delimiter == ' ' || row.cells.len() == 1,
            first => first.starts_with("# "),
        };
        self.rows.retain(|row| !is_comment(row) && !is_units(row));
        match self.rows.is_empty() {
            true => Err(self.header.error("no receivers follow the header".into())),
            false => Ok(()),
        }
    }

    /// Refuses rows that are no receivers, or whose cells may have slipped out of place.
    fn check_cells(&self, columns: &[usize]) -> Outcome {
        let (delimiter, width) = (self.delimiter, self.header.cells.len());
        let is_receiver = |line: &str| {
            let cell = |&i: &usize| number(line.split(delimiter).nth(i)?.trim());
            columns.iter().all(|i| cell(i).is_some())
        };
        let is_summary = |cell: &String| SUMMARIES.contains(&&*cell.to_lowercase());
        // Some programs end every row with a delimiter, and some leave out empty last cells.
        let most = width.max(self.rows[0].cells.len());
        let least = match delimiter {
            ' ' => width,
            _ => 2,
        };
        for row in &self.rows {
            let count = row.cells.len();
            let spills = row.cells.iter().skip(width).any(|cell| !cell.is_empty());
            let mut quoted_lines = row.cells.iter().flat_map(|cell| cell.lines().skip(1));
            let cause = if row.cell(0).starts_with('#') {
                // It may be a comment, a name or a spreadsheet's #N/A.
                let first = row.cell(0);
                format!("{first:?} is unclear: remove the #, or start a comment with \"# \"")
            } else if row.cells.iter().any(is_summary) {
                "this sums up the table and is no receiver: remove it".into()
            } else if quoted_lines.any(is_receiver) {
                "a quotation mark is not closed".into()
            } else if spills || !(least..=most).contains(&count) {
                format!("{delimiter:?} parts the header into {width} cells, but this into {count}")
            } else {
                continue;
            };
            return Err(row.error(cause));
        }
        Ok(())
    }

    /// A column of units must not contradict the metres that are assumed.
    fn check_units(&self) -> Outcome {
        for (column, name) in self.header.cells.iter().enumerate() {
            let is_units = matches!(&*name.to_lowercase(), "unit" | "units");
            let is_other = |row: &&Row| is_units && !is_metres(&row.cell(column).to_lowercase());
            if let Some(row) = self.rows.iter().find(is_other) {
                let unit = row.cell(column);
                return Err(row.error(format!("the unit is {unit:?}: give positions in metres")));
            }
        }
        Ok(())
    }

    fn coordinate(&self, row: &Row, column: usize) -> Outcome<f64> {
        let (name, cell) = (&self.header.cells[column], row.cell(column));
        let cause = match number(cell) {
            Some(value) if value.is_finite() => return Ok(value),
            Some(_) => format!("is {cell:?}, which is not finite"),
            None if cell.is_empty() => "is missing".into(),
            None => format!("is {cell:.40?}: give a number of metres, with no thousands separator"),
        };
        Err(row.error(format!("{name} {cause}")))
    }

    /// Refuses a point or comma that was read as the decimal mark, but may part thousands.
    fn check_decimal_marks(&self, columns: &[usize]) -> Outcome {
        let rows = self.rows.iter();
        let cells = rows.flat_map(|row| columns.iter().map(move |&i| (row, row.cell(i))));
        let marked = cells.clone().filter(|(_, cell)| cell.contains(['.', ',']));
        let Some((row, first)) = marked.clone().next() else {
            return Ok(());
        };
        let mark = if first.contains('.') { '.' } else { ',' };
        if let Some((row, cell)) = marked.clone().find(|(_, cell)| !cell.contains(mark)) {
            return Err(row.error(format!(
                "{cell:?} and {first:?} differ in their decimal mark: use one, and no thousands \
                 separator"
            )));
        }
        // A fixed three decimals show in every cell, and thousands only in the large ones.
        let is_usual = match (self.delimiter, mark) {
            (',' | ' ', '.') => true,
            (';', ',') | ('\t' | '|', '.') => marked.clone().count() == cells.count(),
            _ => false,
        };
        if !is_usual && marked.clone().all(|(_, cell)| may_be_thousands(cell)) {
            return Err(row.error(format!(
                "{first:?} is ambiguous: remove the thousands separator, or add a fourth decimal"
            )));
        }
        Ok(())
    }
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn is_header(&self) -> bool {
        let names = |axis| self.cells.iter().any(|cell| unit_of(cell, axis).is_some());
        names('x') && (names('y') || names('z'))
    }

    fn is_numbers(&self) -> bool {
        self.cells.len() > 1 && self.cells.iter().all(|cell| number(cell).is_some())
    }

    fn error(&self, cause: String) -> Failure {
        format!("line {}: {cause}", self.line).into()
    }
}

fn split(text: &str, delimiter: char) -> Outcome<Vec<Row>> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter as u8)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut rows = Vec::new();
    for record in reader.into_records() {
        let record = record?;
        // A record's position lies before the empty lines that lead up to it.
        let start = record.position().expect("the record was read");
        let rest = text.as_bytes()[start.byte() as usize..].iter();
        let line = start.line() + rest.take_while(|&&byte| byte == b'\n').count() as u64;
        // `csv` keeps quotation marks that follow a space.
        let cells = record.iter().map(|c| c.trim().trim_matches('"').trim());
        let cells = cells.filter(|cell| delimiter != ' ' || !cell.is_empty());
        let cells = Vec::from_iter(cells.map(String::from));
        if cells.iter().any(|cell| !cell.is_empty()) {
            rows.push(Row { line, cells });
        }
    }
    Ok(rows)
}

/// If `name` is like `x`, `# X`, `x (km)`, `x_m` or `x in m`, what follows the axis.
fn unit_of(name: &str, axis: char) -> Option<String> {
    let name = name.trim_start_matches(['#', ' ']).to_lowercase();
    let rest = name.strip_prefix(axis)?;
    let words = rest.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !["", "in"].contains(word));
    (!rest.starts_with(char::is_alphanumeric)).then(|| Vec::from_iter(words).join(" "))
}

fn is_metres(unit: &str) -> bool {
    unit.is_empty() || METRES.contains(&unit)
}

/// Takes a point or a comma as the decimal mark.
fn number(cell: &str) -> Option<f64> {
    let digits = cell.strip_suffix('m').unwrap_or(cell).trim_end();
    digits.replace(',', ".").replace('−', "-").parse().ok()
}

/// True of `1,250` and `-12.500`, but not of `0.125`, `12.5` or `1250.000`.
fn may_be_thousands(cell: &str) -> bool {
    let digits = cell.trim_matches(|c: char| !c.is_ascii_digit());
    digits.split_once(['.', ',']).is_some_and(|(whole, part)| {
        let is_group = part.len() == 3 && part.bytes().all(|byte| byte.is_ascii_digit());
        is_group && whole.len() <= 3 && !whole.starts_with('0')
    })
}
