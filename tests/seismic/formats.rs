//! The example's files. Those in `data/` hold [`traces`], and were written by segyio 1.9.14.

use std::fs;
use std::path::{Path, PathBuf};

use ndarray::{Array2, Array3, array};
use tempfile::tempdir;

use crate::files::{
    check_gather_output, check_model_output, read_gather, read_model, read_receivers, write_gather,
    write_model,
};

const IBM: &[u8] = include_bytes!("data/ibm.sgy");
const IBM_LITTLE: &[u8] = include_bytes!("data/ibm-little.sgy");
const IEEE_EXTENDED: &[u8] = include_bytes!("data/ieee-extended.sgy");

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn traces() -> Array2<f64> {
    array![
        [11.0, 12.0, 13.0, -14.5],
        [21.0, 22.0, 23.0, -24.5],
        [31.0, 32.0, 33.0, -34.5]
    ]
}

fn saved<T>(name: &str, bytes: impl AsRef<[u8]>, read: impl Fn(&Path) -> T) -> T {
    let folder = tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    read(&path)
}

#[track_caller]
fn refuses<T: std::fmt::Debug>(outcome: Outcome<T>, name: &str, cause: &str) {
    let error = outcome.expect_err(cause).to_string();
    assert!(error.contains(name) && error.contains(cause), "{error}");
}

/// Each edit starts at a byte that is counted from 1, as in the SEG-Y standard.
fn edited(file: &[u8], edits: &[(usize, &[u8])]) -> Vec<u8> {
    let mut file = file.to_vec();
    for (byte, new) in edits {
        file[byte - 1..][..new.len()].copy_from_slice(new);
    }
    file
}

/// Where trace `i` of [`IBM`] states its number of samples.
fn count_of(i: usize) -> usize {
    3600 + 256 * i + 115
}

fn npy(dtype: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': {shape}}}");
    let header = format!("{header:117}\n");
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

fn receivers(text: impl AsRef<[u8]>, axes: usize) -> Outcome<Vec<Vec<f64>>> {
    saved("r.csv", text, |path| read_receivers(path, axes))
}

#[test]
fn npy_is_read_in_any_real_dtype_and_byte_order() {
    let cases: [(&str, &[u8], f64); 11] = [
        ("f2", &[0xc1, 0x00], -2.5),
        ("f4", &(-2.5f32).to_be_bytes(), -2.5),
        ("f8", &0.1f64.to_be_bytes(), 0.1),
        ("i1", &[0xfe], -2.0),
        ("i2", &(-300i16).to_be_bytes(), -300.0),
        ("i4", &(-70_000i32).to_be_bytes(), -7e4),
        ("i8", &(-5_000_000_000i64).to_be_bytes(), -5e9),
        ("u1", &[0xfe], 254.0),
        ("u2", &40_000u16.to_be_bytes(), 4e4),
        ("u4", &3_000_000_000u32.to_be_bytes(), 3e9),
        ("u8", &10u64.pow(19).to_be_bytes(), 1e19),
    ];
    for (dtype, big, value) in cases {
        let little = Vec::from_iter(big.iter().rev().copied());
        for (order, data) in [('>', big), ('<', &little)] {
            let file = npy(&format!("{order}{dtype}"), "False", "(1, 1)", data);
            assert_eq!(saved("v.npy", file, read_model).unwrap()[[0, 0]], value);
        }
    }
}

#[test]
fn fortran_order_is_read_into_c_order() {
    let file = npy("|u1", "True", "(2, 3)", &[11, 21, 12, 22, 13, 23]);
    let model = saved("v.npy", file, read_model).unwrap();
    assert_eq!(model.shape(), [2, 3]);
    assert_eq!(model.as_slice().unwrap(), [11., 12., 13., 21., 22., 23.]);
}

#[test]
fn bad_npy_is_refused() {
    let bytes = |shape| npy("|u1", "False", shape, &[0; 4]);
    for (file, cause) in [
        (vec![], "empty"),
        (IBM.to_vec(), "not a .npy file"),
        (npy("<c8", "False", "(1, 1)", &[0; 8]), "'<c8'"),
        (bytes("(4,)"), "2 or 3 axes"),
        (bytes("(0, 4)"), "no values"),
        (bytes("(2, 3)"), "cut short"),
        (bytes("(1, 3)"), "damaged"),
        (bytes("(9999999999, 9999999999, 9)"), "damaged"),
    ] {
        refuses(saved("v.npy", file, read_model), "v.npy", cause);
    }
    let cube = saved("d.npy", bytes("(1, 2, 2)"), read_gather);
    refuses(cube, "d.npy", "(steps, receivers)");
    refuses(saved("v.bin", IBM, read_model), "v.bin", ".npy, .sgy");
}

#[test]
fn segy_is_read_as_others_write_it() {
    let zero: &[u8] = &[0, 0];
    for file in [
        IBM.to_vec(),
        IBM_LITTLE.to_vec(),
        IEEE_EXTENDED.to_vec(),
        // Text headers in ASCII, of which one looks like a tape label.
        edited(IBM, &[(1, b" "), (129, b"C")]),
        edited(IBM, &[(1, &[b' '; 3200])]),
        // The number of samples: in one place only, stale in every trace, and as in revision 2.
        edited(IBM, &[(3221, zero)]),
        edited(IBM, &[0, 1, 2].map(|i| (count_of(i), zero))),
        edited(IBM, &[0, 1, 2].map(|i| (count_of(i), &[0, 9][..]))),
        edited(IBM, &[(3501, &[2]), (3222, &[1]), (3269, &[0, 0, 0, 4])]),
        // Revision 0 leaves these bytes to the writer.
        edited(IBM, &[(3269, &[7; 4]), (3507, &[7; 30])]),
    ] {
        let model = saved("v.SGY", &file, read_model).unwrap();
        assert_eq!(model, traces().into_dyn());
        assert_eq!(saved("d.segy", &file, read_gather).unwrap(), traces().t());
    }
}

#[test]
fn segy_that_is_cut_anywhere_is_refused() {
    for length in (0..IBM.len()).filter(|length| length % 400 == 0 || *length > 3590) {
        refuses(saved("v.sgy", &IBM[..length], read_model), "v.sgy", ": it ");
    }
}

#[test]
fn damaged_segy_headers_cause_no_panic() {
    for byte in (3201..=3840).filter(|byte| !(3301..=3500).contains(byte)) {
        for (file, value) in [(IBM, 1), (IBM, 255), (IBM_LITTLE, 2)] {
            let _ = saved("v.sgy", edited(file, &[(byte, &[value])]), read_model);
        }
    }
}

#[test]
fn bad_segy_is_refused() {
    let huge = i32::MAX.to_be_bytes();
    let shorter = edited(&IBM[..IBM.len() - 4], &[(count_of(2), &[0, 3])]);
    for (file, cause) in [
        (b"x,z\n".repeat(2000), "not SEG-Y"),
        (vec![0; 8000], "not SEG-Y"),
        (shorter, "differ in length"),
        (edited(IBM, &[(count_of(1), &[0, 3])]), "4 and 3 samples"),
        (edited(IBM, &[(3226, &[4])]), "format FixPoint32"),
        (edited(IBM, &[(3673, &huge)]), "coordinate"),
        (edited(IBM, &[(3673 + 256, &huge)]), "coordinate"),
        (edited(IEEE_EXTENDED, &[(3505, &[255; 2])]), "left open"),
        (edited(IBM, &[(3506, &[9])]), "extended text"),
        (edited(IBM, &[(3501, &[2]), (3510, &[1])]), "extra trace"),
        (edited(IBM, &[(3501, &[2]), (3269, &[255; 4])]), "65535"),
        (edited(IBM, &[(3501, &[2]), (3520, &[4])]), "counts 4"),
    ] {
        refuses(saved("v.sgy", file, read_model), "v.sgy", cause);
    }
}

#[test]
fn segy_is_written_as_the_standard_says() {
    let written = |dt| {
        saved("d.sgy", "old", |path| {
            write_gather(path, traces().t(), dt, false).unwrap();
            fs::read(path).unwrap()
        })
    };
    let field = |file: &[u8], byte: usize| u16::from_be_bytes([file[byte - 1], file[byte]]);
    let file = written(0.002);
    assert_eq!(file.len(), 3600 + 3 * 256);
    assert_eq!(file[..3], [0xc3, 0x40, 0xf1]); // "C 1" in EBCDIC
    let fields = [3217, 3221, 3225, 3297, 3501, count_of(2), count_of(2) + 2];
    let expected = [2000, 4, 5, 0, 0x0100, 4, 2000];
    assert_eq!(fields.map(|byte| field(&file, byte)), expected);
    assert!(file.ends_with(&(-34.5f32).to_be_bytes()));

    // An interval that does not fit is unknown, not wrong, and the text has it.
    let file = written(0.07);
    assert_eq!(field(&file, 3217), 0);
    let text = file[80..160].iter().copied();
    let text = String::from_utf8(text.map(encoding8::ebcdic::to_ascii).collect()).unwrap();
    assert_eq!(text.trim_end(), "C 2 SAMPLE INTERVAL 0.07 S");
}

#[test]
fn what_is_written_is_read_back() {
    let folder = tempdir().unwrap();
    let mut values = traces() / 3.0;
    values[[1, 2]] = f64::NAN;
    let bits = |values: &Array2<f64>| values.mapv(|v| (!v.is_nan()).then_some(v.to_bits()));
    let rounded = values.mapv(|value| value as f32 as f64);
    for (name, single, expected) in [
        ("a.npy", false, &values),
        ("a.npy", true, &rounded),
        ("a.sgy", false, &rounded),
    ] {
        let path = folder.path().join(name);
        write_model(&path, values.view().into_dyn(), 10.0, single).unwrap();
        let model = read_model(&path).unwrap().into_dimensionality().unwrap();
        assert_eq!(bits(&model), bits(expected));
        write_gather(&path, values.t(), 1e-3, single).unwrap();
        assert_eq!(bits(&read_gather(&path).unwrap()), bits(expected).t());
    }
    let header = fs::read(folder.path().join("a.npy")).unwrap();
    assert!(String::from_utf8_lossy(&header).contains("'fortran_order': False"));
}

#[test]
fn outputs_are_checked_and_failures_leave_the_old_file() {
    let folder = tempdir().unwrap();
    let at = |name| -> PathBuf { folder.path().join(name) };
    fs::create_dir(at("folder.npy")).unwrap();
    fs::write(at("old.sgy"), IBM).unwrap();
    for (name, shape, cause) in [
        ("a.txt", &[2, 2][..], ".npy, .sgy"),
        ("none/a.npy", &[2, 2], "no folder"),
        ("folder.npy", &[2, 2], "is a folder"),
        ("old.sgy", &[2, 2, 2], "2 axes"),
        ("old.sgy", &[2, 65536], "65535 samples"),
    ] {
        refuses(check_model_output(&at(name), shape), name, cause);
        let values = ndarray::ArrayD::zeros(shape);
        let written = write_model(&at(name), values.view(), 1.0, true);
        refuses(written, name, cause);
    }
    check_model_output(&at("old.sgy"), &[100_000, 65535]).unwrap();
    check_gather_output(&at("old.sgy"), [65535, 100_000]).unwrap();
    let long = check_gather_output(&at("old.sgy"), [65536, 2]);
    refuses(long, "old.sgy", "65535 samples");
    check_model_output(&at("new.npy"), &[2, 2, 2]).unwrap();
    assert_eq!(fs::read(at("old.sgy")).unwrap(), IBM);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);

    let cube = Array3::from_shape_fn((2, 3, 4), |(i, j, k)| (100 * i + 10 * j + k) as f64);
    write_model(&at("new.npy"), cube.view().into_dyn(), 1.0, true).unwrap();
    assert_eq!(read_model(&at("new.npy")).unwrap(), cube.into_dyn());
    let permissions = |name| fs::metadata(at(name)).unwrap().permissions();
    assert_eq!(permissions("new.npy"), permissions("old.sgy"));
}

#[test]
fn receivers_are_read_as_people_save_them() {
    let utf16 = "\u{feff}x\tz\r\n1000\t12.5\r\n-20\t0\r\n".encode_utf16();
    let utf16 = Vec::from_iter(utf16.flat_map(u16::to_le_bytes));
    let files: &[&[u8]] = &[
        b"x,z\n1000,12.5\n-20,0",
        b"\xef\xbb\xbfX,Z\r\n1000,12.5\r\n\r\n-20,0\r\n,\r\n,\r\n",
        b"z , x\r 12.5 , 1000\r0, \"-20\"\r",
        &utf16,
        b",name,x,z\n0,\"K\xf6ln, \nnorth\",1000.0,12.5\n1,b,-20.0,0.0\n",
        b"# x,z\n1.000e+03,1.250e+01\n# a comment, here\n-2.000e+01,0.000e+00\n",
        b"# x z\n1000   12.5\n -20    0\n",
        b"sep=;\nx;z\n1000;12,5\n-20;0\n",
        b"x;z\n1000;12.5\n-20;0\n",
        b"x,z\n1000,\"12,5\"\n-20,0\n",
        b"Receivers in x and z\n\nx (m),Z_m,x_error\n1000,12.5,1\n-20,0\n",
        b"Positions: x, y, z\nx,y,z\nm,m,m\n1000,7,12.5,\n-20,7,0,\n",
    ];
    for file in files {
        let text = String::from_utf8_lossy(file);
        let positions = receivers(file, 2).expect(&text);
        assert_eq!(positions, [[1000.0, 12.5], [-20.0, 0.0]], "{text}");
    }
    assert_eq!(receivers("z,x,y\n3,1,2", 3).unwrap(), [[1.0, 2.0, 3.0]]);
    for text in ["x,z\n1.250,2", "x;z\n1,250;2,000", "x;z\n1.250;2.0"] {
        assert_eq!(receivers(text, 2).unwrap(), [[1.25, 2.0]]);
    }
}

#[test]
fn unclear_receivers_are_refused_by_line() {
    for (text, cause) in [
        ("", "it is empty"),
        ("1,2\n3,4", "line 1: there is no header"),
        ("1,2\nx,z\n3,4", "line 1: these numbers"),
        ("x,z\n,\n", "line 1: no receivers"),
        ("x,y\n1,2", "line 1: there is no column z"),
        ("x,X,z\n1,2,3", "line 1: more than one column is named x"),
        ("x (km),z\n1,2", "line 1: the column \"x (km)\""),
        ("x,z,unit\n1,2,ft", "line 2: the unit is \"ft\""),
        ("x,z\n1 km,2", "line 2: x is \"1 km\""),
        ("x,y,z\n1,2,3\n1,4,3", "line 3: y changes"),
        ("x,z\r\r1,2\r\r\r3,\r", "line 6: z is missing"),
        ("id,x,z\na,1,2\nTotal,1,2", "line 3: this sums up"),
        ("x,z\n1,NaN", "line 2: z is \"NaN\""),
        ("x,z\n#N/A,2\n1,2", "line 2: \"#N/A\""),
        ("x,z\n1,000,2", "line 2: ',' parts the header into 2"),
        ("x,z,name\n1,2,\n1,000,2,", "line 3: ',' parts"),
        ("x,z,name\n1,2,\"a\n3,4,b", "line 2: a quotation mark"),
        ("x,z\n\"1,000\",2", "line 2: \"1,000\" is ambiguous"),
        ("x;z\n500;2\n1.000;2", "line 3: \"1.000\" is ambiguous"),
        ("x;z\n500;2\n1,000;2", "line 3: \"1,000\" is ambiguous"),
        ("x;z\n1.000;2,5", "line 2: \"2,5\" and \"1.000\" differ"),
        ("x;z\n1.000,5;2", "line 2: x is \"1.000,5\""),
    ] {
        refuses(receivers(text, 2), "r.csv", cause);
    }
    refuses(receivers("x,z\n1,2", 3), "r.csv", "no column y");
}
