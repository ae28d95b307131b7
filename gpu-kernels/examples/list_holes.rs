//! Prints the table of holes for `scripts/check-toolchain`: a line for each entry, with a pattern of
//! its name and then its holes.

use ferrogrid_kernels::holes::{
    Entry, PointConstant, PointEntry, ProgramConstant, ProgramPart, SweepConstant, SweepEntry,
    SweepPart, TransformConstant, TransformEntry, TransformPart,
};

fn names<H>(holes: impl Iterator<Item = (H, &'static str)>) -> String {
    holes.flat_map(|(_, name)| [" ", name]).collect()
}

fn main() {
    for entry in Entry::ALL {
        let (constants, parts) = (ProgramConstant::of(entry), ProgramPart::of(entry));
        println!("{}{}{}", entry.name(), names(constants), names(parts));
    }
    let (constants, parts) = (
        SweepConstant::of(SweepEntry::Sweep),
        SweepPart::of(SweepEntry::Sweep),
    );
    println!(
        "{}{}{}",
        ferrogrid_kernels::sweep::ENTRY,
        names(constants),
        names(parts)
    );
    let kinds = [TransformEntry::Short, TransformEntry::Long]
        .into_iter()
        .cycle();
    for (name, entry) in ferrogrid_kernels::transform::ENTRIES
        .as_flattened()
        .iter()
        .zip(kinds)
    {
        println!(
            "{name}{}{}",
            names(TransformConstant::of(entry)),
            names(TransformPart::of(entry))
        );
    }
    println!("{}", ferrogrid_kernels::pack::ENTRY);
    println!("{}", ferrogrid_kernels::sparse::ENTRY);
    println!("{}", ferrogrid_kernels::expression::ROUND_SUM);
    for entry in [PointEntry::Direct, PointEntry::Stretched, PointEntry::Tiled] {
        println!("{}*{}", entry.prefix(), names(PointConstant::of(entry)));
    }
}
