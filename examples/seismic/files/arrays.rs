//! NumPy's `.npy`, and the kinds of number that it holds.

use std::io::{Read, Seek, Write};

use ndarray::{ArrayD, ArrayViewD, IxDyn, ShapeBuilder};
use ndarray_npy::{WriteNpyExt, npy::header::Header};

use crate::common::Outcome;

/// What the bits of a number mean.
#[derive(Clone, Copy)]
enum Kind {
    Signed,
    Unsigned,
    Ieee,
}

/// How a file stores a number of up to 8 bytes.
#[derive(Clone, Copy)]
struct Number {
    kind: Kind,
    size: usize,
    little_endian: bool,
}

impl Number {
    /// Appends the next `count` numbers of `file` to `values`.
    fn read(self, file: &mut impl Read, count: usize, values: &mut Vec<f64>) -> Outcome {
        let mut buffer = [0; 8];
        let bytes = &mut buffer[..self.size];
        for _ in 0..count {
            file.read_exact(bytes)?;
            values.push(self.value(unsigned(bytes, self.little_endian)));
        }
        Ok(())
    }

    fn value(self, bits: u64) -> f64 {
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (Kind::Signed, _) => ((bits << unused) as i64 >> unused) as f64,
            (Kind::Unsigned, _) => bits as f64,
            (Kind::Ieee, 2) => half::f16::from_bits(bits as u16).into(),
            (Kind::Ieee, 4) => f32::from_bits(bits as u32).into(),
            (Kind::Ieee, _) => f64::from_bits(bits),
        }
    }
}

/// The integer in up to 8 bytes.
pub fn unsigned(bytes: &[u8], little_endian: bool) -> u64 {
    let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    match little_endian {
        true => bytes.iter().rfold(0, append),
        false => bytes.iter().fold(0, append),
    }
}

/// An empty vector with room for `count` values, or an error where `Vec` would abort.
pub fn room_for(count: usize) -> Outcome<Vec<f64>> {
    let mut values = Vec::new();
    match values.try_reserve_exact(count) {
        Ok(()) => Ok(values),
        Err(_) => Err(format!("its {count} values do not fit in memory").into()),
    }
}

/// Reads a `.npy` file of `length` bytes.
pub fn read(mut file: impl Read + Seek, length: u64) -> Outcome<ArrayD<f64>> {
    let header = Header::from_reader(&mut file)
        .map_err(|cause| format!("it is not a .npy file, or is cut short ({cause})"))?;
    let (dtype, shape) = (&header.type_descriptor, &header.shape);
    let number = dtype.as_string().and_then(|name| number_named(name));
    let number = number.ok_or_else(|| {
        format!("its dtype is {dtype}: save real floats or integers of up to 64 bits")
    })?;
    if shape.contains(&0) {
        return Err(format!("its shape {shape:?} holds no values").into());
    }

    // Before any allocation, since a damaged header can ask for any amount.
    let found = length.saturating_sub(file.stream_position()?);
    let needed = (shape.iter()).try_fold(number.size, |bytes, &n| bytes.checked_mul(n));
    let Some(needed) = needed.filter(|&needed| needed as u64 == found) else {
        let cause = format!("{found} bytes are not the shape {shape:?} of {dtype}");
        return Err(format!("it is cut short or damaged: {cause}").into());
    };

    let count = needed / number.size;
    let mut values = room_for(count)?;
    number.read(&mut file, count, &mut values)?;
    let shape = IxDyn(shape).set_f(header.layout.is_fortran());
    Ok(ArrayD::from_shape_vec(shape, values)?)
}

/// From a name such as `<f4`.
fn number_named(name: &str) -> Option<Number> {
    let &[order @ (b'<' | b'>' | b'|'), letter, digit] = name.as_bytes() else {
        return None;
    };
    let kind = match (letter, digit) {
        (b'i', b'1' | b'2' | b'4' | b'8') => Kind::Signed,
        (b'u', b'1' | b'2' | b'4' | b'8') => Kind::Unsigned,
        (b'f', b'2' | b'4' | b'8') => Kind::Ieee,
        _ => return None,
    };
    Some(Number {
        kind,
        size: usize::from(digit - b'0'),
        little_endian: order != b'>',
    })
}

/// Writes a `.npy` file in C order, whatever the order of `values` in memory.
pub fn write(file: impl Write, values: ArrayViewD<f64>, single: bool) -> Outcome {
    let values = values.as_standard_layout();
    match single {
        true => values.mapv(|value| value as f32).write_npy(file)?,
        false => values.write_npy(file)?,
    }
    Ok(())
}
