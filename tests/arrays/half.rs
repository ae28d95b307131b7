//! `f16` as storage.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::support::{assert_same, device, refused, values, vector};

/// All that are finite and not negative, in order.
fn finite() -> Vec<f16> {
    (0..f16::INFINITY.to_bits()).map(f16::from_bits).collect()
}

#[test]
fn every_value_widens_exactly_and_comes_back() {
    let all = Vec::from_iter((0..=u16::MAX).map(f16::from_bits));
    let by_definition = |x: &f16| {
        let (sign, exponent, fraction) = (
            if x.is_sign_negative() { -1.0 } else { 1.0 },
            i32::from(x.to_bits() >> 10 & 31),
            f64::from(x.to_bits() & 1023),
        );
        sign * match exponent {
            0 => fraction * 2_f64.powi(-24),
            31 if fraction == 0.0 => f64::INFINITY,
            31 => f64::NAN,
            _ => (1024.0 + fraction) * 2_f64.powi(exponent - 25),
        }
    };
    let (wanted, x) = (Vec::from_iter(all.iter().map(by_definition)), vector(&all));
    assert_same(&values(x.cast::<f64>()), &wanted);
    assert_same(
        &values(x.cast::<f32>().cast::<f16>().cast::<f64>()),
        &wanted,
    );
    assert_same(
        &values(x.cast::<i32>()),
        &Vec::from_iter(wanted.iter().map(|&x| x as i32)),
    );
    assert_eq!(
        values(x.equal(f16::ZERO)),
        Vec::from_iter(wanted.iter().map(|&x| x == 0.0))
    );
}

#[test]
fn narrowing_rounds_once_to_the_nearest_and_ties_go_to_even() {
    let (mut doubles, mut singles, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
    for below in finite() {
        let above = f16::from_bits(below.to_bits() + 1);
        let tie = below.to_f64().midpoint(above.to_f64().min(65_536.0));
        doubles.extend([tie.next_down(), tie, tie.next_up()]);
        singles.extend([(tie as f32).next_down(), tie as f32, (tie as f32).next_up()]);
        wanted.extend([
            below,
            if below.to_bits() % 2 == 0 {
                below
            } else {
                above
            },
            above,
        ]);
    }
    assert_eq!(values(vector(&doubles).cast::<f16>()), wanted);
    assert_eq!(values(vector(&singles).cast::<f16>()), wanted);
    let large = values(
        vector(&[2049, 2051, -70_000, i64::MAX])
            .cast::<f16>()
            .cast::<f32>(),
    );
    assert_eq!(large, [2048.0, 2052.0, f32::NEG_INFINITY, f32::INFINITY]);
    assert_eq!(
        values(vector(&[-1e300, 1e-300]).cast::<f16>()),
        [f16::NEG_INFINITY, f16::ZERO]
    );
}

#[test]
fn large_views_move_whole_and_transposed() -> Result<()> {
    let (shape, all) = ([1501, 1403], finite());
    let at = |i: usize, j: usize| all[(i + shape[0] * j) % all.len()];
    let x = Tensor::from_vec(
        &device(),
        shape,
        Vec::from_iter((0..shape[0] * shape[1]).map(|k| at(k, 0))),
    )?;
    let shifted = Vec::from_iter((0..shape[1]).flat_map(|j| (3..shape[0]).map(move |i| at(i, j))));
    assert!(values(x.slice(s![3.., ..]).cast::<f32>().cast::<f16>()) == shifted);
    assert!(
        values(x.transpose())
            == Vec::from_iter((0..shape[0]).flat_map(|i| (0..shape[1]).map(move |j| at(i, j))))
    );
    Ok(())
}

#[test]
fn npy_files_hold_it_and_refuse_what_it_cannot() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    vector(&[f16::ONE, f16::MAX]).write_npy(&path)?;
    let bytes = std::fs::read(&path).unwrap();
    assert!(
        bytes.ends_with(&[0x00, 0x3c, 0xff, 0x7b])
            && String::from_utf8_lossy(&bytes).contains("'<f2'")
    );
    assert_eq!(
        Tensor::<f16, 1>::read_npy(&device(), &path)?.to_vec()?,
        [f16::ONE, f16::MAX]
    );

    vector(&[0.1, 65_519.0]).write_npy(&path)?;
    assert_eq!(
        Tensor::<f16, 1>::read_npy(&device(), &path)?.to_vec()?,
        [f16::from_bits(0x2e66), f16::MAX]
    );
    vector(&[0.1, 65_520.0]).write_npy(&path)?;
    refused(
        Tensor::<f16, 1>::read_npy(&device(), &path),
        ErrorKind::File,
        &["65520", "f16"],
    );
    vector(&[2048, 2049]).write_npy(&path)?;
    refused(
        Tensor::<f16, 1>::read_npy(&device(), &path),
        ErrorKind::File,
        &["2049", "f16"],
    );
    Ok(())
}
