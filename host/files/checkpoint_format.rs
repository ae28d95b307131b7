//! The bytes of a checkpoint, which docs/files.md specifies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::encoding::Encoding;
use super::reader::Reader;
use super::spread::Spread;
use crate::error::Result;

const MAGIC: &[u8; 8] = b"FERROGRD";
const VERSION: u32 = 1;
/// The magic, the version, the length of the index and its checksum.
const PREFIX_BYTES: u64 = 24;
pub(super) const CHECKSUM_BYTES: u64 = 8;
pub(super) const MAX_INDEX_BYTES: usize = 16 << 20;

/// What a checkpoint holds.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(super) struct Index {
    pub values: BTreeMap<String, String>,
    pub fields: Vec<FieldRecord>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct FieldRecord {
    pub name: String,
    /// NumPy's code for the elements.
    #[serde(rename = "type")]
    pub code: String,
    pub shape: Vec<usize>,
}

impl Index {
    pub fn to_text(&self) -> String {
        toml::to_string(self).expect("strings and lengths have a TOML form")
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
        let prefix = reader.bytes_at(0, PREFIX_BYTES as usize)?;
        if !prefix
            .iter()
            .zip(MAGIC)
            .all(|(found, expected)| found == expected)
        {
            return Err(reader.error("it is not a Ferrogrid checkpoint"));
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

/// The checksum of a whole field, of which each rank has a part. Collective.
#[track_caller]
pub(super) fn field_checksum(spread: &Spread, encoding: Encoding, bytes: &[u8]) -> Result<u64> {
    let (run, starts) = spread.runs();
    let runs = starts.zip(bytes.chunks(run * encoding.bytes()));
    let sums =
        runs.map(|(start, run)| checksum(start * encoding.parts as u64, run, encoding.part.size()));
    let all = spread
        .world
        .all_gather(&[sums.fold(0, u64::wrapping_add)])?;
    Ok(all.into_iter().fold(0, u64::wrapping_add))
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

/// The little-endian number in up to 8 bytes.
pub(super) fn number(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(&word) => u64::from_le_bytes(word),
        None => bytes
            .iter()
            .rev()
            .fold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}
