//! Tables that are read at computed indices.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::support::{assert_same, device, evaluate, noise, pair, refused, values, vector};

#[test]
fn each_index_is_clamped_to_its_axis_of_a_view() {
    let (tensor, array) = pair::<Complex<f32>, 2>([9, 12], 1);
    let (table, array) = (
        tensor.slice(s![..;-2, 3..8]),
        array.slice(ndarray::s![..;-2, 3..8]),
    );
    let rows = [i64::MIN, -1, 0, 1, 2, 3, 4, 5, 1 << 40, i64::MAX];
    let (i, j) = (vector(&rows), vector(&[-7, 0, 2, 4, 5_i64]));
    let entry = |i: i64, j: i64| array[[i.clamp(0, 4) as usize, j.clamp(0, 4) as usize]];
    let wanted = Vec::from_iter(
        [-7, 0, 2, 4, 5]
            .into_iter()
            .flat_map(|j| rows.map(|i| entry(i, j))),
    );
    assert_same(
        &values::<_, 2>(table.take([i.along(0), j.along(1)])),
        &wanted,
    );
}

#[test]
fn a_large_lookup_interpolates_and_reduces() -> Result<()> {
    let (entries, places) = (noise::<f64>(8, 1), noise::<f64>((1 << 21) + 3, 2));
    let (table, x) = (vector(&entries).into_expr(), vector(&places));
    let (cell, within) = ((&x + 4.0).floor().cast::<i32>(), &x - x.floor());
    let [below, above] = [0, 1].map(|next| table.take([&cell + next]));
    let line = |&x: &f64| {
        let [below, above] = [0, 1].map(|next| entries[((x + 4.0) as usize + next).min(7)]);
        below + (x - x.floor()) * (above - below)
    };
    let (found, wanted) = (
        &below + within * (above - &below),
        Vec::from_iter(places.iter().map(line)),
    );
    assert_eq!(
        found.max()?,
        wanted.iter().copied().fold(f64::MIN, f64::max)
    );
    assert_same(&values(found), &wanted);
    Ok(())
}

#[test]
fn a_table_is_memory_that_has_entries_and_is_not_being_written() -> Result<()> {
    let (mut table, indices) = (vector(&[1.0, 2.0]), vector(&[1_u8, 0]));
    refused(
        evaluate((&table * 2.0).take([&indices])),
        ErrorKind::InvalidArgument,
        &["to_tensor", file!()],
    );
    refused(
        evaluate(Tensor::<f64, 1>::zeros(&device(), [0])?.take([&indices])),
        ErrorKind::Shape,
        &["no entry"],
    );
    refused(
        table.update(|old| old.take([&indices])),
        ErrorKind::InvalidArgument,
        &["update"],
    );
    assert_eq!(table.to_vec()?, [1.0, 2.0]);
    Ok(())
}
