//! The bytes of a checkpoint, which docs/files.md specifies.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::encoding::{Encoding, number};
use super::reader::{Reader, wrong_format};
use crate::comm::World;
use crate::error::Result;
use crate::grid::{Axis, AxisKind, Field, Grid, GridBuilder, Lattice, Location};
use crate::tensor::Element;

const MAGIC: &[u8; 8] = b"FERROGRD";
const VERSION: u32 = 1;
/// The magic, the version, the length of the index and its checksum.
const PREFIX_BYTES: u64 = 24;
pub(super) const CHECKSUM_BYTES: u64 = 8;
pub(super) const MAX_INDEX_BYTES: usize = 16 << 20;

/// What a checkpoint holds. Keys that are not known here are ignored, so a later release can add
/// some to any record, and its files still open.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(super) struct Index {
    pub values: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grids: Vec<GridRecord>,
    pub fields: Vec<FieldRecord>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct FieldRecord {
    pub name: String,
    /// NumPy's code for the elements.
    #[serde(rename = "type")]
    pub code: String,
    pub shape: Vec<usize>,
    /// The first index of its box, unless that is the grid's first.
    pub start: Option<Vec<usize>>,
    /// That of its walls, unless it is 0.
    pub time: Option<f64>,
    /// Its place in [`Index::grids`]. The files of Ferrogrid 0.1.0 have none.
    pub grid: Option<usize>,
}

impl FieldRecord {
    pub fn start_of<T: Element, const N: usize>(field: &Field<T, N>) -> Option<Vec<usize>> {
        let start = field.region().map(|range| range.start);
        (start != [0; N]).then(|| start.to_vec())
    }
}

/// Fields with equal axes share one record.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct GridRecord {
    axes: Vec<AxisRecord>,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct AxisRecord {
    /// The name of the function of [`Axis`] that makes it.
    kind: String,
    len: usize,
    extent: [f64; 2],
    /// Whether the points of a periodic axis are its centres. The other kinds tell by themselves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    centres: bool,
    /// Those of a stretched axis.
    faces: Option<Vec<f64>>,
}

impl GridRecord {
    pub fn of(lattice: &Lattice) -> Self {
        let record = |(number, axis): (usize, Axis)| AxisRecord {
            kind: match axis.kind() {
                AxisKind::Periodic => "periodic",
                AxisKind::Cells => "cells",
                AxisKind::Nodes => "nodes",
            }
            .into(),
            len: axis.len(),
            extent: [axis.extent().start, axis.extent().end],
            centres: axis.is_periodic() && axis.location() == Location::Centre,
            faces: lattice.metric(number).faces().map(<[f64]>::to_vec),
        };
        let axes = lattice.axes().map(|number| (number, lattice.axis(number)));
        Self {
            axes: axes.map(record).collect(),
        }
    }

    /// `None` unless it has `N` axes that this release knows.
    pub fn builder<const N: usize>(&self) -> Option<GridBuilder<N>> {
        let even = Grid::builder(self.axes()?.try_into().ok()?);
        let stretched = (0..N).filter_map(|axis| Some((axis, self.axes[axis].faces.as_ref()?)));
        Some(stretched.fold(even, |builder, (axis, faces)| builder.stretch(axis, faces)))
    }

    /// `None` if an axis is of a kind that only a later release knows.
    pub fn axes(&self) -> Option<Vec<Axis>> {
        let axis = |record: &AxisRecord| {
            let make = match &record.kind[..] {
                "periodic" => Axis::periodic,
                "cells" => Axis::cells,
                "nodes" => Axis::nodes,
                _ => return None,
            };
            let even = make(record.len, record.extent[0]..record.extent[1]);
            let even = if record.centres {
                even.at(Location::Centre)
            } else {
                even
            };
            Some(record.faces.as_ref().map_or(even, |_| even.stretched()))
        };
        self.axes.iter().map(axis).collect()
    }
}

/// The axes as a program writes them, such as `[periodic(16, 0.0..1.0)]`.
impl fmt::Display for GridRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.axes.iter().map(
            |axis @ AxisRecord {
                 kind, len, extent, ..
             }| {
                let centres = if axis.centres { " on centres" } else { "" };
                let faces = axis.faces.as_deref().map(|faces| {
                    let sum = checksum(0, bytemuck::cast_slice(faces), size_of::<f64>());
                    format!(" stretched by faces of checksum {sum:016x}")
                });
                format!(
                    "{kind}({len}, {:?}){centres}{}",
                    extent[0]..extent[1],
                    faces.unwrap_or_default()
                )
            },
        );
        write!(f, "[{}]", Vec::from_iter(axes).join(", "))
    }
}

impl Index {
    pub fn to_text(&self) -> String {
        toml::to_string(self).expect("strings and numbers have a TOML form")
    }

    /// Where each field starts after a header of `header_len` bytes, and then where the file ends.
    /// `None` for an unknown element type or a size that overflows.
    pub fn offsets(&self, header_len: u64) -> Option<Vec<u64>> {
        let mut offsets = vec![header_len];
        for record in &self.fields {
            let element = Encoding::from_code(&record.code)?.bytes() as u64;
            let bytes = record
                .shape
                .iter()
                .try_fold(element, |bytes, &n| bytes.checked_mul(n as u64))?;
            offsets.push(
                offsets
                    .last()?
                    .checked_add(bytes)?
                    .checked_add(CHECKSUM_BYTES)?,
            );
        }
        Some(offsets)
    }

    /// Reads and checks a file's header and length, and returns its index and its offsets.
    pub fn read(reader: &Reader) -> Result<(Self, Vec<u64>)> {
        let prefix = reader.start(PREFIX_BYTES as usize)?;
        if !prefix
            .iter()
            .zip(MAGIC)
            .all(|(found, expected)| found == expected)
        {
            return Err(reader.error(wrong_format("it is not a Ferrogrid checkpoint", &prefix)));
        }
        let wrong_length = |state: &str, expected: u64| {
            let len = reader.len;
            reader.error(format_args!(
                "it is {state}: it has {len} bytes, but its header describes {expected}"
            ))
        };
        let require = |len: u64| match reader.len < len {
            true => Err(wrong_length("cut short", len)),
            false => Ok(()),
        };
        require(PREFIX_BYTES)?;
        let (version, len) = (number(&prefix[8..12]), number(&prefix[12..16]));
        if version != u64::from(VERSION) {
            return Err(reader.error(format_args!(
                "it has format version {version}, and this release of Ferrogrid reads version \
                 {VERSION}; use the release that wrote it, or a later one"
            )));
        }
        let damaged = || reader.error("its header is damaged; restart from another checkpoint");
        if len > MAX_INDEX_BYTES as u64 {
            return Err(damaged());
        }
        require(PREFIX_BYTES + len)?;
        let text = reader.bytes_at(PREFIX_BYTES, len as usize)?;
        if checksum(0, &text, 1) != number(&prefix[16..]) {
            return Err(damaged());
        }
        let index: Self = toml::from_slice(&text).map_err(|_| damaged())?;
        if (index.fields.iter()).any(|field| field.grid >= Some(index.grids.len())) {
            return Err(damaged());
        }
        let offsets = index.offsets(PREFIX_BYTES + len).ok_or_else(damaged)?;
        let end = offsets[index.fields.len()];
        if reader.len > end {
            return Err(wrong_length("damaged", end));
        }
        require(end)?;
        Ok((index, offsets))
    }
}

/// All that comes before the first field. `text` has at most [`MAX_INDEX_BYTES`].
pub(super) fn header(text: &str) -> Vec<u8> {
    let (text, len) = (text.as_bytes(), text.len() as u32);
    [
        MAGIC,
        &VERSION.to_le_bytes()[..],
        &len.to_le_bytes(),
        &checksum(0, text, 1).to_le_bytes(),
        text,
    ]
    .concat()
}

/// The checksum of a field, while ranks add their stretches to it.
pub(super) struct FieldChecksum {
    encoding: Encoding,
    sum: u64,
}

impl FieldChecksum {
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, sum: 0 }
    }

    /// Adds the `bytes` of the points after the first `before`.
    pub fn add(&mut self, before: u64, bytes: &[u8]) {
        let first = before * self.encoding.parts() as u64;
        self.sum = self
            .sum
            .wrapping_add(checksum(first, bytes, self.encoding.part_bytes));
    }

    /// Collective.
    #[track_caller]
    pub fn total(self, world: &World) -> Result<u64> {
        let sums = world.all_gather(&[self.sum])?;
        Ok(sums.into_iter().fold(0, u64::wrapping_add))
    }
}

/// A sum over words that are numbered from `first`, so that ranks can add up their parts in any
/// split. Each term is a bijection of its word, so damage to one word always shows.
fn checksum(first: u64, bytes: &[u8], word_bytes: usize) -> u64 {
    let term = |(word, position): (&[u8], u64)| {
        // The output function of SplitMix64.
        let mut z = number(word).wrapping_add(position.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    };
    bytes
        .chunks_exact(word_bytes)
        .zip(first + 1..)
        .map(term)
        .fold(0, u64::wrapping_add)
}
