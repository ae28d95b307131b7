//! `.npy` files, against `ndarray-npy` and against bytes laid out from NumPy's specification.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::{Array3, array};
use ndarray_npy::{ReadableElement, WritableElement};
use tempfile::tempdir;

use crate::support::*;

fn file(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn read<T: Element, const N: usize>(bytes: &[u8]) -> Result<Tensor<T, N>> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("input.npy");
    fs::write(&path, bytes).unwrap();
    Tensor::read_npy(&device(), path)
}

fn either_order_goes_both_ways<T: Sample + ReadableElement + WritableElement>() -> Result<()> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a.npy");
    let (tensor, array) = pair::<T, 3>([4, 3, 2], 1);
    for order in ORDERS {
        tensor.write_npy_in(order, &path)?;
        let theirs: Array3<T> = ndarray_npy::read_npy(&path).unwrap();
        assert_eq!(theirs, array);
        assert_eq!(theirs.is_standard_layout(), order == Order::RowMajor);
        ndarray_npy::write_npy(&path, &theirs).unwrap();
        assert_holds(&Tensor::<T, 3>::read_npy(&device(), &path)?, &array);
    }
    Ok(())
}
for_types!(either_order_goes_both_ways: all);

#[test]
fn views_scalars_and_empty_tensors_survive_the_round_trip() -> Result<()> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a.npy");
    let (tensor, _) = pair::<f32, 2>([5, 4], 2);
    for view in [
        tensor.transpose(),
        tensor.slice(s![..;-2, 1..]),
        tensor.slice(s![.., ..0]),
    ] {
        view.write_npy(&path)?;
        assert_eq!(Tensor::read_npy(&device(), &path)?, view);
    }
    let scalar = tensor.index_axis(0, 1).index_axis(0, 2);
    scalar.write_npy(&path)?;
    assert_eq!(Tensor::read_npy(&device(), &path)?, scalar);
    Ok(())
}

#[test]
fn big_endian_files_and_loose_booleans_are_read() -> Result<()> {
    let data = [1_f32, 2.0, 3.0, 4.0].map(f32::to_be_bytes);
    let matrix = read::<f32, 2>(&file("'>f4'", "(2, 2)", data.as_flattened()))?;
    assert_eq!(matrix.to_ndarray()?, array![[1.0, 2.0], [3.0, 4.0]]);
    let complex = read::<C32, 1>(&file("'>c8'", "(2,)", data.as_flattened()))?;
    assert_eq!(complex.to_vec()?, [C32::new(1.0, 2.0), C32::new(3.0, 4.0)]);
    assert_eq!(
        values(read::<bool, 1>(&file("'|b1'", "(3,)", &[0, 1, 255]))?.cast::<u8>()),
        [0, 1, 1]
    );
    Ok(())
}

#[test]
fn bad_files_give_errors_that_name_them() {
    let nested = "(".repeat(4000);
    let cases: [(Vec<u8>, &[&str]); 11] = [
        (file("'<c8'", "(1,)", &[0; 8]), &["<c8", "<f8"]),
        (file("'<i8'", "(1,)", &[1; 8]), &["72340172838076673"]),
        (file("[('x', '<f8')]", "(1,)", &[0; 8]), &["plain array"]),
        (
            file("'<f8'", "(1, 1)", &[0; 8]),
            &["[1, 1]", "rank 2, not 1"],
        ),
        (file("'<f8'", "(3,)", &[0; 23]), &["24 bytes", "has 23"]),
        (file("'<f8'", "(1,)", &[0; 9]), &["8 bytes", "has 9"]),
        (
            file("'<f8'", "(4611686018427387904,)", &[]),
            &["36893488147419103232 bytes"],
        ),
        (file("'<f8'", "(-1,)", &[]), &["shape"]),
        (file("'<f8'", &nested, &[]), &["plain array"]),
        (
            b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(),
            &["4294967295 bytes"],
        ),
        (b"x,y\n1.0,2.0\n3.0,4.0\n".to_vec(), &["does not start"]),
    ];
    for (bytes, parts) in cases {
        refused(
            read::<f64, 1>(&bytes),
            ErrorKind::File,
            &[parts, &["input.npy"]].concat(),
        );
    }
    let overflowing = file("'<f8'", "(4294967296, 4294967296)", &[]);
    refused(
        read::<f64, 2>(&overflowing),
        ErrorKind::File,
        &["[4294967296, 4294967296]"],
    );
    let missing = Tensor::<f64, 1>::read_npy(&device(), "no/such.npy");
    refused(missing, ErrorKind::File, &["no/such.npy"]);
}

#[test]
fn a_file_cut_at_any_byte_is_refused() -> Result<()> {
    let whole = file("'<i4'", "(2,)", &[1, 0, 0, 0, 2, 0, 0, 0]);
    for len in 0..whole.len() {
        refused(
            read::<i32, 1>(&whole[..len]),
            ErrorKind::File,
            &["input.npy"],
        );
    }
    assert_eq!(read::<i32, 1>(&whole)?.to_vec()?, [1, 2]);
    Ok(())
}

#[test]
fn a_refused_write_leaves_everything_as_it_was() -> Result<()> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("kept.npy");
    vector(&[1, 2]).write_npy(&path)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o444)).unwrap();
    let new = vector(&[3]);
    refused(
        new.write_npy(&path),
        ErrorKind::File,
        &["kept.npy", "read-only"],
    );
    refused(
        new.write_npy(folder.path()),
        ErrorKind::File,
        &["regular file"],
    );
    refused(
        new.write_npy(folder.path().join("no/a.npy")),
        ErrorKind::File,
        &["no/a.npy"],
    );
    assert_eq!(
        Tensor::<i32, 1>::read_npy(&device(), &path)?.to_vec()?,
        [1, 2]
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    Ok(())
}

#[test]
fn overwriting_never_touches_the_earlier_bytes_and_keeps_links_and_permissions() -> Result<()> {
    let folder = tempdir().unwrap();
    let [path, link, earlier] =
        ["a.npy", "link.npy", "earlier.npy"].map(|name| folder.path().join(name));
    vector(&[1, 2]).write_npy(&path)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&path, &link).unwrap();
    fs::hard_link(&path, &earlier).unwrap();

    vector(&[3]).write_npy(&link)?;
    assert_eq!(Tensor::<i32, 1>::read_npy(&device(), &path)?.to_vec()?, [3]);
    assert_eq!(
        Tensor::<i32, 1>::read_npy(&device(), &earlier)?.to_vec()?,
        [1, 2]
    );
    assert!(link.is_symlink());
    assert_eq!(
        fs::metadata(&path).unwrap().permissions().mode() & 0o777,
        0o640
    );
    Ok(())
}
