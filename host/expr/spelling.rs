//! Keys that are cheap to build from borrowed parts, and are still compared in full.

use std::hash::{Hash, Hasher};

/// A value, spelled out as the bytes that `Hash` gives.
pub(crate) struct Spelling(Vec<u8>);

impl Spelling {
    pub(crate) fn of(value: impl Hash) -> Self {
        let mut spelling = Self(Vec::with_capacity(1024));
        spelling.add(value);
        spelling
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, value: impl Hash) {
        value.hash(self);
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Hasher for Spelling {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Most such numbers are small, and a short key is quicker to look up.
    #[inline(always)]
    fn write_usize(&mut self, number: usize) {
        match u8::try_from(number) {
            Ok(small) if small < u8::MAX => self.0.push(small),
            _ => {
                self.0.push(u8::MAX);
                self.write(&number.to_ne_bytes());
            }
        }
    }

    fn finish(&self) -> u64 {
        unreachable!("a spelling is compared, not summed up")
    }
}
