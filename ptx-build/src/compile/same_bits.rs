//! Finds the arithmetic of a kernel crate that gives other bits on the GPU than on the CPU.
//!
//! On a concrete `f64`, `x.exp()` is the standard library's method on the CPU. The GPU has only
//! `core`, so there the same text finds a trait's method. Only the compiler can tell such a call
//! from one in generic code. So the GPU's sysroot declares those methods as unstable: rustc then
//! still picks the trait's, which leaves the kernels as they are, and reports each collision.

use std::collections::BTreeSet;
use std::path::Path;

/// The lint by which rustc reports a collision. It is forced, since all other warnings are off.
pub(super) const LINT: &str = "--force-warn=unstable_name_collisions";

/// The standard library's methods whose results depend on the platform.
const INEXACT: &str = "acos acosh asin asinh atan atan2 atanh cbrt cos cosh exp exp2 exp_m1 hypot \
    ln ln_1p log log10 log2 powf powi sin sin_cos sinh tan tanh";

/// What to call in place of a method of `INEXACT`.
fn cure(method: &str) -> String {
    match method {
        "log" => "call `ferrogrid_kernels::math::ln` and divide".into(),
        "sin_cos" => "call `ferrogrid_kernels::math::sin` and `cos`".into(),
        _ => format!("call `ferrogrid_kernels::math::{method}`"),
    }
}

/// The source that declares the methods, for a crate with `rustc_attrs` and `staged_api`.
pub(super) fn declarations() -> String {
    let declare = |method| {
        let cure = cure(method);
        format!(
            "#[rustc_allow_incoherent_impl]
             #[unstable(feature = \"host_maths\", issue = \"none\", reason = \"{cure}\")]
             pub fn {method}(self) -> Self {{ self }}\n"
        )
    };
    let methods: String = INEXACT.split(' ').map(declare).collect();
    format!("impl f32 {{\n{methods}}}\nimpl f64 {{\n{methods}}}\n")
}

/// A warning for each collision in the compiler's `log`, and one if the `ptx` has a float `%`.
pub(super) fn warnings(log: &str, ptx: &str) -> BTreeSet<String> {
    let collision = |report: &str| {
        let place = report.split_once("--> ")?.1.lines().next()?;
        let call = report.split_once("with fully qualified syntax `")?.1;
        let method = call.split_once("(...)`")?.0.rsplit("::").next()?;
        // Every kernel crate links `num-traits`, whose `log` calls its own `ln`. A call of that
        // `log` is reported where it stands.
        let is_inner = Path::new(place)
            .iter()
            .any(|folder| folder.as_encoded_bytes().starts_with(b"num-traits"));
        (!is_inner && INEXACT.split(' ').any(|name| name == method)).then(|| {
            format!(
                "{place}: `{method}` of a concrete `f32` or `f64` gives other bits on the GPU than \
                 on the CPU; {}, or make the code generic in `T: Real`",
                cure(method)
            )
        })
    };
    let remainder = has_float_remainder(ptx).then(|| {
        "a kernel uses `%` on floats, which is inexact on the GPU; call \
         `ferrogrid_kernels::math::remainder`"
            .to_owned()
    });
    let collisions = log.split("\nwarning").filter_map(collision);
    collisions.chain(remainder).collect()
}

/// Whether the PTX has what LLVM makes of `x % y`: a division, its truncation and a fused
/// `x - quotient * y`, with at most a negation between.
fn has_float_remainder(ptx: &str) -> bool {
    let words = |line| str::split(line, [' ', '\t', ',', ';']).filter(|word| !word.is_empty());
    let lines = ptx.lines().map(|line| Vec::from_iter(words(line)));
    let lines =
        Vec::from_iter(lines.filter(|line| !matches!(line[..], ["neg.f32" | "neg.f64", ..])));
    lines
        .windows(3)
        .any(|steps| match [0, 1, 2].map(|step| &steps[step][..]) {
            [
                ["div.rn.f32" | "div.rn.f64", quotient, x, _],
                ["cvt.rzi.f32.f32" | "cvt.rzi.f64.f64", _, truncated],
                ["fma.rn.f32" | "fma.rn.f64", .., addend],
            ] => quotient == truncated && x == addend,
            _ => false,
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(place: &str, call: &str) -> String {
        format!(
            "warning: a method with this name may be added to the standard library in the future\n \
             --> {place}\n  |\n  = help: call with fully qualified syntax `{call}(...)` to keep \
             using the current method\n\n"
        )
    }

    #[test]
    fn only_collisions_with_inexact_methods_are_warnings() {
        let log = report("/my crate/lib.rs:3:7", "ferrogrid_kernels::Real::exp")
            + &report("/my crate/lib.rs:4:7", "ferrogrid_kernels::Real::minimum")
            + &report("/crates/num-traits-0.2.19/src/float.rs:9:1", "Float::ln");
        let found = Vec::from_iter(warnings(&log, "div.rn.f64 %rd1, %rd2, %rd3;"));
        assert_eq!(found.len(), 1, "{found:?}");
        assert!(found[0].starts_with("/my crate/lib.rs:3:7: `exp` "));
        assert!(found[0].contains("`ferrogrid_kernels::math::exp`"));
    }

    #[test]
    fn a_remainder_is_told_from_other_uses_of_a_truncated_quotient() {
        let ptx = |addend| {
            format!(
                "div.rn.f32 %r3, %r1, %r2;\ncvt.rzi.f32.f32 %r4, %r3;\nneg.f32 %r5, %r4;\n\
                 fma.rn.f32 %r6, %r5, %r2, {addend};"
            )
        };
        assert!(has_float_remainder(&ptx("%r1")));
        assert!(!has_float_remainder(&ptx("%r9")));
    }
}
