//! How a grid is cut into one box of points a rank. Nothing here communicates.

use std::collections::BTreeMap;

use super::Axis;
use crate::Result;
use crate::comm::Partition;
use crate::error::err;

/// The number of ranks along each axis that sends the fewest ghost points between ranks, among
/// those that agree with the non-zero entries of `wanted`.
///
/// Ties go to the split that cuts the later axes, which keeps rows long and faces contiguous.
pub(in crate::grid) fn process_grid(
    axes: &[Axis],
    ghosts: &[usize],
    wanted: &[usize],
    ranks: usize,
) -> Result<Vec<usize>> {
    let mut splits = factorisations(ranks, wanted);
    splits.sort_by_key(|split| traffic(axes, ghosts, split));
    if let Some(best) = splits
        .iter()
        .find(|split| too_thin(axes, ghosts, split).is_none())
    {
        return Ok(best.clone());
    }
    let Some((split, number)) = splits
        .first()
        .and_then(|split| Some((split, too_thin(axes, ghosts, split)?)))
    else {
        return Err(err!(
            InvalidArgument,
            "the process grid {wanted:?} does not fit {ranks} ranks: its entries must multiply to \
             the number of ranks. An entry of 0 is chosen for you, if the others divide that number"
        ));
    };
    let (axis, parts, width) = (axes[number], split[number], ghosts[number]);
    let fewer = if parts > 1 { "fewer ranks, " } else { "" };
    Err(err!(
        InvalidArgument,
        "axis {number} has {} points over {parts} rank(s), so the thinnest part has {}, but a ghost \
         width of {width} needs at least {} on each (process grid {split:?}). Use {fewer}\
         more points or narrower ghosts",
        axis.len(),
        axis.len() / parts,
        axis.smallest_part(width)
    ))
}

/// The seat of each rank in the process grid `parts`, given the node of each. Nodes get the blocks of seats between which the
/// fewest ghost points travel. One that is larger than others gets several blocks in a row.
pub(in crate::grid) fn seats(
    axes: &[Axis],
    ghosts: &[usize],
    parts: &[usize],
    nodes: &[usize],
) -> Vec<usize> {
    let mut members = BTreeMap::<usize, Vec<usize>>::new();
    nodes
        .iter()
        .enumerate()
        .for_each(|(rank, &node)| members.entry(node).or_default().push(rank));
    let mut members = Vec::from_iter(members.into_values());
    members.sort_unstable();
    let size = (1..=members[0].len())
        .rfind(|&size| members.iter().all(|ranks| ranks.len().is_multiple_of(size)))
        .unwrap_or(1);
    let splits = factorisations(nodes.len() / size, &vec![0; parts.len()]).into_iter();
    let split = splits
        .filter(|split| {
            parts
                .iter()
                .zip(split)
                .all(|(parts, &blocks)| parts.is_multiple_of(blocks))
        })
        .min_by_key(|split| traffic(axes, ghosts, split))
        .expect("each prime factor of the blocks' count is one of some axis's parts");
    let shape = Vec::from_iter(
        parts
            .iter()
            .zip(&split)
            .map(|(parts, blocks)| parts / blocks),
    );
    let [all, blocks, block] =
        [parts.to_vec(), split, shape].map(|parts| Partition::new(parts, Vec::new()));
    let mut seats = vec![0; nodes.len()];
    for (place, rank) in members.into_iter().flatten().enumerate() {
        let coord = |axis: usize| {
            blocks.coord(place / size, axis) * block.parts[axis] + block.coord(place % size, axis)
        };
        seats[rank] = (0..parts.len())
            .map(|axis| coord(axis) * all.strides[axis])
            .sum();
    }
    seats
}

/// Every way to write `ranks` as a product that agrees with the non-zero entries of `wanted`, in
/// ascending order.
fn factorisations(ranks: usize, wanted: &[usize]) -> Vec<Vec<usize>> {
    let Some((&first, rest)) = wanted.split_first() else {
        return if ranks == 1 { vec![vec![]] } else { vec![] };
    };
    (1..=ranks)
        .filter(|&factor| ranks.is_multiple_of(factor) && (first == 0 || first == factor))
        .flat_map(|factor| {
            let tails = factorisations(ranks / factor, rest);
            tails
                .into_iter()
                .map(move |tail| [vec![factor], tail].concat())
        })
        .collect()
}

/// The number of face points that cross between ranks in each direction.
fn traffic(axes: &[Axis], ghosts: &[usize], split: &[usize]) -> u128 {
    let across = |number: usize| {
        let cuts = match split[number] {
            1 => 0,
            parts if axes[number].is_periodic() => parts,
            parts => parts - 1,
        };
        let face = (0..axes.len())
            .filter(|&other| other != number)
            .map(|other| axes[other].len());
        face.chain([cuts, ghosts[number]])
            .fold(1, |all: u128, n| all.saturating_mul(n as u128))
    };
    (0..axes.len()).map(across).fold(0, u128::saturating_add)
}

/// The first axis on which some rank could not fill its neighbour's ghosts.
fn too_thin(axes: &[Axis], ghosts: &[usize], split: &[usize]) -> Option<usize> {
    // A ring that is not cut wraps round as often as its ghosts need.
    let mut limited = (0..axes.len()).filter(|&a| split[a] > 1 || !axes[a].is_periodic());
    limited.find(|&a| axes[a].len() / split[a] < axes[a].smallest_part(ghosts[a]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ring(len: usize) -> Axis {
        Axis::periodic(len, 0.0..1.0)
    }

    fn cells(len: usize) -> Axis {
        Axis::cells(len, 0.0..1.0)
    }

    fn choose<const N: usize>(axes: [Axis; N], ghosts: usize, ranks: usize) -> Result<Vec<usize>> {
        process_grid(&axes, &[ghosts; N], &[0; N], ranks)
    }

    #[test]
    fn the_split_has_the_least_traffic() -> Result<()> {
        assert_eq!(choose([cells(64); 3], 1, 8)?, [2, 2, 2]);
        assert_eq!(choose([ring(4096); 3], 3, 4096)?, [16, 16, 16]);
        assert_eq!(choose([cells(1000), cells(10)], 1, 4)?, [4, 1]);
        // Cutting a ring in two makes two cuts, and cutting between walls makes one.
        assert_eq!(choose([cells(64), ring(64)], 1, 2)?, [2, 1]);
        assert_eq!(process_grid(&[cells(64); 2], &[0, 1], &[0, 0], 4)?, [4, 1]);
        Ok(())
    }

    #[test]
    fn each_of_4096_ranks_keeps_half_its_faces_on_its_node() -> Result<()> {
        let (axes, ghosts) = ([ring(4096); 3], [3; 3]);
        let parts = choose(axes, 3, 4096)?;
        let placements: [fn(usize) -> usize; 3] = [
            |rank| rank / 8,
            |rank| rank % 512,
            |rank| rank * 2731 % 4096 / 8,
        ];
        for node in placements {
            let seats = seats(&axes, &ghosts, &parts, &Vec::from_iter((0..4096).map(node)));
            let partition = Partition::new(parts.clone(), vec![true; 3]).seated(seats);
            assert_eq!(partition.rank_in(0), 0);
            for rank in 0..4096 {
                let faces = (0..6).filter_map(|face| {
                    partition.neighbour_along(rank, face / 2, [-1, 1][face % 2])
                });
                assert_eq!(faces.filter(|&other| node(other) == node(rank)).count(), 3);
            }
        }
        Ok(())
    }

    #[test]
    fn nodes_of_unequal_sizes_get_whole_blocks() {
        let seats =
            |parts: &[usize], nodes: &[usize]| seats(&[cells(64); 2], &[1; 2], parts, nodes);
        assert_eq!(seats(&[2, 3], &[7, 3, 7, 7, 3, 7]), [0, 4, 1, 2, 5, 3]);
        assert_eq!(seats(&[1, 4], &[0, 1, 0, 0]), [0, 3, 1, 2]);
        assert_eq!(seats(&[2, 2], &[5; 4]), [0, 1, 2, 3]);
    }

    #[test]
    fn ties_keep_rows_long() -> Result<()> {
        assert_eq!(choose([ring(64); 3], 1, 2)?, [1, 1, 2]);
        assert_eq!(choose([cells(64); 3], 1, 4)?, [1, 2, 2]);
        Ok(())
    }

    #[test]
    fn given_entries_are_kept() -> Result<()> {
        assert_eq!(
            process_grid(&[cells(64); 3], &[1; 3], &[4, 0, 1], 12)?,
            [4, 3, 1]
        );
        let error = process_grid(&[cells(64); 2], &[1; 2], &[3, 0], 4).unwrap_err();
        assert!(
            error.to_string().contains("[3, 0] does not fit 4 ranks"),
            "{error}"
        );
        Ok(())
    }

    #[test]
    fn parts_are_at_least_as_wide_as_their_ghosts() -> Result<()> {
        assert_eq!(choose([ring(10)], 2, 4)?, [4]);
        let error = choose([ring(10)], 4, 4).unwrap_err().to_string();
        assert!(
            error.contains("the thinnest part has 2") && error.contains("width of 4"),
            "{error}"
        );
        assert!(choose([Axis::nodes(8, 0.0..1.0)], 2, 4).is_err());
        // Four slabs along the first axis would send the least, but are too thin.
        assert_eq!(
            process_grid(&[cells(3), cells(8)], &[0, 1], &[0, 0], 4)?,
            [2, 2]
        );
        Ok(())
    }
}
