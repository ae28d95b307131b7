//! Checks the filling of holes, and lets the layers below check that their kernels assemble.

use std::any::TypeId;
use std::process;

use ferrogrid_kernels::point::internal::{Tile, Update};

use super::ptx::{Additions, Library};
use super::{Blueprint, PointCode, PointFilling};
use crate::ErrorKind;
use crate::device::CudaVersion;

/// The oldest driver that runs every kernel, and a recent one.
const DRIVERS: [CudaVersion; 2] = [(12, 1), (13, 0)];

impl Blueprint<'_> {
    /// Prints the kernel as the store would, and panics with its `name` if `ptxas` refuses it.
    pub(crate) fn assemble(&self, name: &str) {
        let mut forms = Vec::from(DRIVERS.map(|driver| self.print(driver).unwrap()));
        forms.dedup_by(|a, b| a.text == b.text);
        for printed in forms {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join("kernel.ptx"), printed.text).unwrap();
            let output = process::Command::new("ptxas")
                .args(["-arch=sm_90", "kernel.ptx"])
                .args(printed.max_registers.map(|n| format!("-maxrregcount={n}")))
                .current_dir(&folder)
                .output()
                .expect("ptxas is on the PATH");
            let complaint = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{name}: {complaint}");
        }
    }
}

#[test]
fn bulk_copies_name_the_cluster_only_for_a_driver_that_needs_it() {
    let code = PointCode {
        id: TypeId::of::<()>(),
        name: "k",
        ptx: ".version 6.0\n.entry point_tiled_k()\n{\n\tcp.async.bulk.tensor.3d.shared::cta.global;\n}\n",
        radius: 1,
        parameter_bytes: 600,
    };
    let tile = Tile {
        width: 32,
        height: 8,
        radius: 1,
        value_bytes: 8,
        inputs: 1,
        outputs: 0,
    };
    let kernel = Blueprint::Point(PointFilling {
        code,
        update: Update::Store,
        is_stretched: false,
        is_clocked: false,
        tile: Some(tile),
        strides: None,
        max_registers: 64,
    });
    for (driver, version, space) in [
        ((12, 6), ".version 8.1", "shared::cluster.global"),
        ((12, 8), ".version 8.6", "shared::cta.global"),
    ] {
        let text = kernel.print(driver).unwrap().text;
        assert!(text.starts_with(version) && text.contains(space), "{text}");
    }
}

#[test]
fn a_known_hole_is_filled_and_an_unknown_one_is_an_error() {
    let library = Library::parse(".version 7.1\n.entry k()\n{\n\tferrogrid.hole Rank %r1;\n}\n");
    let fill = |known: &str, version| {
        let additions = Additions {
            version,
            ..Additions::default()
        };
        library.fill("k", &additions, |hole, registers| {
            (hole == known).then(|| registers.concat())
        })
    };
    let text = |version| fill("Rank", Some(version)).unwrap().text;
    assert_eq!(text((8, 1)), ".version 8.1\n.entry k()\n{\n%r1\n}\n");
    assert!(text((6, 4)).starts_with(".version 7.1\n"));
    let error = fill("Words", None).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Compile);
    assert!(error.to_string().contains("unknown hole `Rank`"), "{error}");
}

#[test]
#[ignore = "needs the cuda feature and ptxas"]
fn each_kernel_without_holes_assembles_with_ptxas() {
    Blueprint::RoundSum.assemble("round_sum");
    Blueprint::Sparse.assemble("sparse_product");
    Blueprint::Pack.assemble("pack");
}
