//! A plane of a field as a PNG file.

use std::path::Path;

use ferrogrid::prelude::*;
use ndarray::{ArrayView2, Dim, Dimension};

use super::Outcome;
use super::colours::Scale;

/// Small planes are enlarged to about this many pixels.
const SIDE: usize = 512;

/// Draws `values` over the first two axes, halfway along any others. All ranks call
/// it, and only that plane is gathered.
pub fn save_png<T: Real, const N: usize>(values: &Field<T, N>, path: &Path) -> Outcome
where
    Dim<[usize; N]>: Dimension,
{
    let shape = values.grid().shape();
    let plane = std::array::from_fn(|axis| match axis {
        0 | 1 => Slice::from(..),
        _ => Slice::from(shape[axis] / 2..=shape[axis] / 2),
    });
    if let Some(plane) = values.cast::<f64>().within(plane).gather(0)? {
        let plane = plane.to_shape((shape[0], plane.len() / shape[0]))?;
        std::fs::write(path, encode(plane.view())?)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    Ok(())
}

/// Encodes `plane` with its first axis to the right and its second upwards.
fn encode(plane: ArrayView2<'_, f64>) -> Outcome<Vec<u8>> {
    let (nx, ny) = plane.dim();
    let zoom = (SIDE / nx.max(ny)).max(1);
    let (width, height) = (nx * zoom, ny * zoom);
    let scale = Scale::spanning(plane.iter().copied());
    let pixels: Vec<u8> = (0..height)
        .rev()
        .flat_map(|y| (0..width).map(move |x| plane[[x / zoom, y / zoom]]))
        .flat_map(|value| scale.colour(value))
        .collect();

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(file)
}
