//! Plans, prints and assembles point kernels, without a GPU.

use std::any::TypeId;

use burgers_kernels::Burgers;
use ferrogrid_kernels::point::internal::Update;
use mhd_kernels::Mhd;
use rayon::prelude::*;

use super::Exported;
use super::variants::{GpuLimits, Problem};
use crate::Real;
use crate::launch::PointCode;

const H100: GpuLimits = GpuLimits {
    multiprocessors: 132,
    shared_bytes_for_tiles: 228 << 10,
};

fn later_stage(shape: [u32; 3], fields: u32, value_bytes: u32) -> Problem {
    Problem {
        shape,
        start_x: 0,
        fixed_strides: None,
        is_stretched: false,
        is_clocked: false,
        suits_tiles: true,
        update: Update::LaterStage,
        radius: 3,
        value_bytes,
        inputs: fields,
        outputs_read: fields,
    }
}

#[test]
fn the_default_is_the_largest_tile_that_fits() {
    let default = |bytes, gpu| {
        let variant = later_stage([256; 3], 8, bytes).candidates(gpu)[0];
        (variant.tiled, variant.threads, variant.registers)
    };
    assert_eq!(default(8, H100), (true, [32, 8, 1], 255));
    assert_eq!(default(4, H100), (true, [32, 16, 1], 128));
    let older = GpuLimits {
        shared_bytes_for_tiles: 0,
        ..H100
    };
    assert!(!default(8, older).0);
}

#[test]
fn every_shape_is_covered_by_blocks_that_a_gpu_takes() {
    let lens = [1, 2, 3, 5, 17, 64, 70_000];
    let shapes = lens.map(|x| lens.map(|y| lens.map(|z| [x, y, z])));
    for (&shape, start_x) in shapes
        .as_flattened()
        .as_flattened()
        .iter()
        .zip([0, 3, 37].repeat(200))
    {
        let problem = Problem {
            start_x,
            ..later_stage(shape, 8, 8)
        };
        let candidates = problem.candidates(H100);
        assert!(!candidates.is_empty());
        for variant in candidates {
            let (launch, cover) = problem.launch(variant, H100, 1);
            let (threads, [width, height, depth]) =
                (launch.block.iter().product::<u32>(), launch.block);
            assert!(
                (1..=1024).contains(&threads) && depth <= 64,
                "{shape:?}: {launch:?}"
            );
            assert!(threads.next_multiple_of(32) * variant.registers <= 65_536);
            assert!(launch.shared_bytes <= 227 << 10 && launch.grid[0] < 1 << 31);
            assert!(cover.march.is_multiple_of(depth));

            // The first block along x starts at a multiple of its width. No block is wholly outside.
            let [x, y] = cover.blocks;
            let ends = [
                (start_x / width + x) * width - start_x,
                y * height,
                launch.grid[0] / (x * y) * cover.march,
            ];
            for ((end, len), span) in ends
                .into_iter()
                .zip(shape)
                .zip([width, height, cover.march])
            {
                assert!((len..len + span).contains(&end), "{shape:?}: {launch:?}");
            }
        }
    }
}

#[test]
fn marches_are_cut_to_fill_the_gpu() {
    assert_eq!(later_stage([256; 3], 8, 8).march(256, 132, 1), 256);
    assert_eq!(later_stage([128; 3], 8, 8).march(64, 132, 1), 64);
}

/// Assembles the first `count` candidates of the tiled kernel, and as many of the direct one.
fn assemble<E: Exported<T> + 'static, T: Real>(problem: Problem, count: usize) {
    let code = PointCode {
        id: TypeId::of::<(E, T)>(),
        name: E::NAME,
        ptx: E::PTX,
        radius: 3,
        parameter_bytes: 600,
    };
    let (tiled, direct): (Vec<_>, _) = problem.candidates(H100).into_iter().partition(|v| v.tiled);
    let variants = [
        &tiled[..count * usize::from(problem.suits_tiles)],
        &direct[..count],
    ]
    .concat();
    variants.into_par_iter().for_each(|variant| {
        let name = format!("{} as {variant:?}", code.name);
        problem.blueprint(code, variant).assemble(&name);
    });
}

#[test]
#[ignore = "needs the cuda feature and ptxas"]
fn each_variant_of_a_point_kernel_assembles_with_ptxas() {
    let burgers = later_stage([256; 3], 1, 8);
    assemble::<Burgers, f64>(burgers, 3);
    for update in [Update::Store, Update::FirstStage] {
        let fixed_strides = Some([1, 272, 272 * 262]);
        assemble::<Burgers, f64>(
            Problem {
                update,
                fixed_strides,
                outputs_read: 0,
                ..burgers
            },
            3,
        );
    }
    assemble::<Burgers, f64>(
        Problem {
            is_stretched: true,
            suits_tiles: false,
            ..burgers
        },
        1,
    );
    assemble::<Mhd, f32>(later_stage([256; 3], 8, 4), 1);
    assemble::<Mhd, f64>(later_stage([256; 3], 8, 8), 1);
}
