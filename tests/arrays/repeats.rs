//! Assignments that follow others which look almost the same. A GPU reuses its launch for each form
//! of assignment, and must not take one form for another.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::s as nd;

use crate::support::*;

/// For a generic kernel, and for one that is specialised at once.
const LENGTHS: [usize; 2] = [37, (1 << 21) + 5];

#[test]
fn scalars_that_coincide_only_at_first() -> Result<()> {
    for len in LENGTHS {
        let (a, x) = pair::<i32, 1>([len], 1);
        let mut out = a.zeros_like()?;
        for [p, q, r] in [
            [2, 2, 2],
            [3, 3, 3],
            [3, 5, 3],
            [5, 3, 3],
            [3, 3, 5],
            [7, 5, 3],
        ] {
            out.assign((&a * p) * (&a * q) - r)?;
            assert_holds(&out, &x.mapv(|x| (x * p).wrapping_mul(x * q) - r));
        }
    }
    Ok(())
}

#[test]
fn tensors_that_coincide_only_at_first() -> Result<()> {
    for len in LENGTHS {
        let operands = [1, 2, 3].map(|seed| pair::<i32, 1>([len], seed));
        let mut out = operands[0].0.zeros_like()?;
        for choice in [
            [0, 0, 0],
            [1, 1, 1],
            [0, 1, 0],
            [1, 0, 0],
            [0, 1, 2],
            [2, 0, 1],
        ] {
            let [(a, x), (b, y), (c, z)] = choice.map(|k| &operands[k]);
            out.assign(a * b - c)?;
            assert_holds(&out, &(x * y - z));
        }
    }
    Ok(())
}

#[test]
fn subexpressions_that_are_shared_in_different_places() -> Result<()> {
    let ((a, x), (b, y)) = (pair::<i32, 1>([37], 1), pair::<i32, 1>([37], 2));
    let (parts, expected) = ([&a + &b, &a - &b], [&x + &y, &x - &y]);
    let mut out = a.zeros_like()?;
    for [i, j, k] in (0..8).map(|bits| [bits & 1, bits >> 1 & 1, bits >> 2]) {
        out.assign(&parts[i] - &parts[j] * &parts[k])?;
        assert_holds(&out, &(&expected[i] - &expected[j] * &expected[k]));
    }
    Ok(())
}

#[test]
fn windows_that_slide_over_views_and_expressions() -> Result<()> {
    for len in LENGTHS {
        let (a, x) = pair::<f32, 1>([len + 4], 1);
        let mut out = Tensor::zeros(&device(), [len])?;
        for start in [0, 4, 1, 2, 0] {
            let window = start..start + len;
            out.assign(a.slice(s![window.clone()]) - (-&a).slice(s![4 - start..4 - start + len]))?;
            assert_holds(
                &out,
                &(&x.slice(nd![window]) + &x.slice(nd![4 - start..4 - start + len])),
            );
        }
    }
    Ok(())
}

#[test]
fn the_arguments_of_an_update_are_told_apart() -> Result<()> {
    let mut tensor = vector(&[1, 10, 2, 20]);
    for (swapped, expected) in [(false, [-1, -10, -2, -20]), (true, [10, 1, 20, 2])] {
        let (even, odd) = tensor.view_mut().interleave(0);
        update_all(
            [even, odd],
            |[a, b]| if swapped { [-b, -a] } else { [-a, -b] },
        )?;
        assert_eq!(tensor.to_vec()?, expected);
    }

    let (mut a, mut b, mut escaped) = (vector(&[1, 2]), vector(&[3, 4]), None);
    b.assign(-&a)?;
    a.update(|a| escaped.insert(a).clone())?;
    let error = b.assign(-escaped.unwrap()).unwrap_err();
    assert_eq!(
        (error.kind(), b.to_vec()?),
        (ErrorKind::Aliasing, vec![-1, -2])
    );
    Ok(())
}
