//! Checks the filling of holes, and lets the layers below check that their kernels assemble.

use std::process;

use super::Blueprint;
use super::ptx::{Additions, Library};
use crate::ErrorKind;

impl Blueprint<'_> {
    /// Prints the kernel as the store would, and panics with its `name` if `ptxas` refuses it.
    pub(crate) fn assemble(&self, name: &str) {
        let (printed, folder) = (self.print().unwrap(), tempfile::tempdir().unwrap());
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
fn the_pack_kernel_assembles_with_ptxas() {
    Blueprint::Pack.assemble("pack");
}
