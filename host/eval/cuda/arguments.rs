//! The words that a filled kernel takes besides its entry's own parameter.

use smallvec::SmallVec;

use crate::device::Buffer;
use crate::expr::{Lowered, Signature};

pub(super) type ArgumentWords = SmallVec<[u64; 64]>;

/// The arguments of a program, in the order in which the printer reads them.
pub(super) fn words(lowered: &Lowered<'_>, specialised: bool) -> ArgumentWords {
    let bindings = &lowered.bindings;
    let mut words = ArgumentWords::from_slice(&bindings.scalars);
    words.extend(addressed(lowered, specialised).map(|tap| lowered.origin(tap) as u64));
    for walk in bindings.walks.iter().filter(|_| !specialised) {
        words.extend(walk[..bindings.rank].iter().map(|&stride| stride as u64));
    }
    // A parameter cannot be empty.
    words.push(0);
    words
}

/// The taps whose origins are arguments.
fn addressed(lowered: &Lowered<'_>, specialised: bool) -> impl Iterator<Item = usize> {
    let program = &lowered.program;
    // Sources are in the order of their first taps.
    (0..program.taps.len()).filter(move |&tap| !specialised || program.source_of(tap).base == tap)
}

/// Makes the arguments of any assignment of one form, without lowering it.
pub(super) struct Template {
    /// The words, with each address counted from the start of its buffer.
    words: Box<[u64]>,
    /// Which of the signature's scalars each of the first words is.
    scalars: Box<[usize]>,
    /// The words that are addresses, each with its place among the signature's buffers.
    addresses: Box<[(usize, usize)]>,
}

impl Template {
    /// `lowered` and `signature` are of one assignment.
    pub(super) fn new(lowered: &Lowered<'_>, specialised: bool, signature: &Signature<'_>) -> Self {
        let taps = addressed(lowered, specialised);
        let buffers = taps.map(|tap| lowered.bindings.buffers[lowered.program.taps[tap]]);
        Self::of(
            words(lowered, specialised),
            &lowered.bindings.scalars,
            buffers,
            signature,
        )
    }

    /// `words` start with the `scalars`, and go on with an origin for each of `buffers`.
    pub(super) fn of<'b>(
        mut words: ArgumentWords,
        scalars: &[u64],
        buffers: impl Iterator<Item = Option<&'b Buffer>>,
        signature: &Signature<'_>,
    ) -> Self {
        const SAME: &str = "a program has only the operands of its graph";
        let slot = |bits| signature.scalars.iter().position(|other| other == bits);
        let mut addresses = Vec::new();
        for (word, buffer) in (scalars.len()..).zip(buffers) {
            if let Some(buffer) = buffer {
                words[word] = words[word].wrapping_sub(buffer.ptr().addr() as u64);
                addresses.push((word, signature.place_of(buffer).expect(SAME)));
            }
        }
        Self {
            words: words[..].into(),
            scalars: scalars.iter().map(|bits| slot(bits).expect(SAME)).collect(),
            addresses: addresses.into(),
        }
    }

    /// Writes the arguments for `signature`, which is of the template's form.
    pub(super) fn fill(&self, signature: &Signature<'_>, words: &mut ArgumentWords) {
        words.extend_from_slice(&self.words);
        for (word, &slot) in words.iter_mut().zip(&self.scalars) {
            *word = signature.scalars[slot];
        }
        for &(word, place) in &self.addresses {
            let start = signature.buffers[place].ptr().expose_provenance();
            words[word] = words[word].wrapping_add(start as u64);
        }
    }
}
