//! Files of other element types and other formats. Bytes are laid out from NumPy's specification.

use std::fmt::Debug;

use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, ErrorKind, Result};

use crate::{grid, refused};

/// Reads a file of one axis, whose elements have `data`, into a tensor and into a field.
fn read<T: Element, const B: usize>(descr: &str, data: &[[u8; B]]) -> [Result<Vec<T>>; 2] {
    let len = data.len();
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({len},), }}\n");
    let header_len = (header.len() as u16).to_le_bytes();
    let parts = [
        b"\x93NUMPY\x01\x00",
        &header_len[..],
        header.as_bytes(),
        data.as_flattened(),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, parts.concat()).unwrap();

    let grid = grid([Axis::cells(len, 0.0..1.0)]).unwrap();
    let mut field = grid.field().unwrap();
    [
        Tensor::<T, 1>::read_npy(grid.device(), &file).and_then(|tensor| tensor.to_vec()),
        field.read_npy(&file).and_then(|()| field.local().to_vec()),
    ]
}

#[track_caller]
fn assert_gives<T: PartialEq + Debug, const K: usize>(
    found: [Result<Vec<T>>; 2],
    expected: [T; K],
) {
    for found in found {
        assert_eq!(found.unwrap(), expected);
    }
}

#[track_caller]
fn assert_refused<T>(found: [Result<Vec<T>>; 2], phrases: &[&str]) {
    for found in found {
        refused(found, ErrorKind::File, phrases);
    }
}

#[test]
fn integers_of_any_width_become_any_type_that_holds_them() {
    assert_gives(read("|i1", &[[0x80], [0x7f]]), [-128_i32, 127]);
    assert_gives(
        read("<i2", &[i16::MIN, -1].map(i16::to_le_bytes)),
        [-32768.0_f32, -1.0],
    );
    assert_gives(read(">i2", &[-2, 258].map(i16::to_be_bytes)), [-2_i64, 258]);
    assert_gives(read("<u2", &[u16::MAX.to_le_bytes()]), [65535_i32]);
    assert_gives(
        read(">u4", &[u32::MAX.to_be_bytes()]),
        [4_294_967_295.0_f64],
    );
    assert_gives(read("<u8", &[0, 255].map(u64::to_le_bytes)), [0_u8, 255]);
    assert_gives(
        read("<u8", &[(1_u64 << 63).to_le_bytes()]),
        [9.223_372_036_854_776e18_f64],
    );
    let ends = [-(1 << 31), (1 << 31) - 1].map(i64::to_le_bytes);
    assert_gives(read("<i8", &ends), [i32::MIN, i32::MAX]);
    assert_gives(read("<i4", &[0, 1].map(i32::to_le_bytes)), [false, true]);
    assert_gives(
        read("<i4", &[(-3_i32).to_le_bytes()]),
        [Complex::new(-3.0_f32, 0.0)],
    );
    assert_gives(read("|b1", &[[0], [255]]), [0.0_f64, 1.0]);
}

#[test]
fn the_first_integer_that_would_change_is_named() {
    let data = [16_777_216, 16_777_217, 16_777_219].map(i32::to_le_bytes);
    assert_refused(
        read::<f32, _>("<i4", &data),
        &["16777217 at index [1]", "f32"],
    );
    let data = [(1 << 53) + 1, i64::MAX].map(i64::to_le_bytes);
    assert_refused(
        read::<f64, _>("<i8", &data),
        &["9007199254740993 at index [0]"],
    );
    assert_refused(
        read::<i64, _>("<u8", &[(1_u64 << 63).to_le_bytes()]),
        &["9223372036854775808"],
    );
    assert_refused(
        read::<i32, _>("<u4", &[(1_u32 << 31).to_le_bytes()]),
        &["2147483648"],
    );
    assert_refused(
        read::<u8, _>("|i1", &[[1], [0xff]]),
        &["-1 at index [1]", "u8"],
    );
    assert_refused(read::<u8, _>("<u2", &[[0, 1]]), &["256"]);
    assert_refused(
        read::<bool, _>("|u1", &[[1], [2]]),
        &["2 at index [1]", "bool"],
    );
}

#[test]
fn floats_of_any_width_are_rounded_to_nearest() {
    // By IEEE 754: 1, −2.5, the largest, the smallest and an infinity.
    let halves = [0x3c00, 0xc100, 0x7bff, 0x0001, 0x7c00];
    let values = [1.0, -2.5, 65504.0, 2.0_f32.powi(-24), f32::INFINITY];
    assert_gives(read("<f2", &halves.map(u16::to_le_bytes)), values);
    assert_gives(
        read(">f2", &halves.map(u16::to_be_bytes)),
        values.map(f64::from),
    );
    assert_gives(
        read("<f4", &[0.1_f32.to_le_bytes()]),
        [0.100_000_001_490_116_12_f64],
    );
    let doubles = [0.1, 1e-300, 3.402_823_5e38, f64::NEG_INFINITY].map(f64::to_le_bytes);
    assert_gives(
        read("<f8", &doubles),
        [0.1, 0.0, f32::MAX, f32::NEG_INFINITY],
    );
    assert_gives(
        read("<f4", &[1.5_f32.to_le_bytes()]),
        [Complex::new(1.5_f64, 0.0)],
    );
}

#[test]
fn the_first_float_that_would_overflow_is_named() {
    let data = [f64::NAN, -1e300, 1e299].map(f64::to_le_bytes);
    assert_refused(
        read::<f32, _>("<f8", &data),
        &["-1e300 at index [1]", "f32"],
    );
    let pair = bytemuck::cast::<_, [u8; 16]>([1.0, 1e39].map(f64::to_le_bytes));
    assert_refused(
        read::<Complex<f32>, _>("<c16", &[pair]),
        &["1.0+1e39i", "Complex<f32>"],
    );
}

#[test]
fn other_types_are_refused_with_the_conversion_to_make() {
    assert_refused(read::<i32, 4>("<f4", &[[0; 4]]), &["'<f4'", "astype('i4')"]);
    assert_refused(read::<f64, 8>("<c8", &[[0; 8]]), &["'<c8'", "astype('f8')"]);
    assert_refused(
        read::<f64, 16>("<f16", &[[0; 16]]),
        &["'<f16'", "astype('f8')"],
    );
    assert_refused(read::<f32, 8>("<U2", &[[0; 8]]), &["'<U2'", "astype('f4')"]);
}

#[test]
fn a_signalling_nan_keeps_its_bits() {
    for found in read::<f32, _>("<f4", &[0x7fa0_0001_u32.to_le_bytes()]) {
        assert_eq!(found.unwrap()[0].to_bits(), 0x7fa0_0001);
    }
}

#[test]
fn other_formats_are_named() -> Result<()> {
    let (file, device) = (tempfile::NamedTempFile::new().unwrap(), Device::auto()?);
    let starts: [(&[u8], _); 4] = [
        (b"PK\x03\x04\x2d\0\0\0\0\0\0\0!\0", [".npz", "unzip"]),
        (b"\x1f\x8b\x08\x08\0\0\0\0\0\x03u.npy", ["gzip", "gunzip"]),
        (b"\x89HDF\r\n\x1a\n\0\0\0\0\0\x08", ["HDF5", "h5py"]),
        (
            b"version https://git-lfs.github.com/spec/v1\n",
            ["Git LFS", "pull"],
        ),
    ];
    for (start, phrases) in starts {
        std::fs::write(&file, start).unwrap();
        refused(
            Tensor::<f64, 1>::read_npy(&device, &file),
            ErrorKind::File,
            &phrases,
        );
        refused(
            Checkpoint::open(&World::single(), &file),
            ErrorKind::File,
            &phrases[..1],
        );
    }
    Checkpoint::builder(&World::single()).write(&file)?;
    let outcome = Tensor::<f64, 1>::read_npy(&device, &file);
    refused(outcome, ErrorKind::File, &["Checkpoint::open"]);
    Ok(())
}
