//! The order in which a gradient recomputes, and how it shares its memory between the tape and snapshots.
//!
//! The steps are cut into *segments* that each fill the tape. Those are reversed by the binomial schedule of Griewank (1992,
//! Optim. Methods Softw. 1, 35), which recomputes the fewest for the snapshots that it has.

/// What starting a segment costs, in steps: a few copies of the state.
const COST_OF_A_SEGMENT: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Schedule {
    pub steps: usize,
    /// The steps of a segment. The first may have fewer.
    pub rows: usize,
    /// Beside the state at the start.
    pub snapshots: usize,
}

/// The snapshots are a stack, at whose bottom lies the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// Takes so many steps from the snapshot on top, and puts the state on the stack.
    Push(usize),
    /// Takes the first so many steps from the snapshot on top, then tapes the second so many, and reverses those.
    Reverse([usize; 2]),
    Pop,
}

/// The most segments that `held` states can reverse if none is computed more than `repeats` times before it is taped.
fn reach(held: usize, repeats: isize) -> f64 {
    let fewer = repeats.min(held as isize);
    let factor = |k: isize| (held as isize + repeats + 1 - k) as f64 / k as f64;
    if repeats < 0 {
        0.0
    } else {
        (1..=fewer).fold(1.0, |all, k| (all * factor(k)).round())
    }
}

fn repeats(held: usize, segments: usize) -> isize {
    match held {
        1 => segments as isize - 1,
        _ => (0..)
            .find(|&repeats| reach(held, repeats) >= segments as f64)
            .expect("the reach grows"),
    }
}

impl Schedule {
    /// The fastest for a tape and snapshots of these bytes, with `shared` bytes for both and `extra` ones for snapshots. There
    /// is none if no row fits.
    pub fn best(
        steps: usize,
        [row, snapshot]: [usize; 2],
        [shared, extra]: [usize; 2],
    ) -> Option<Self> {
        let with = |rows: usize| {
            let room = [shared - rows * row, extra].map(|bytes| bytes / snapshot.max(1));
            Self {
                steps,
                rows,
                snapshots: room[0]
                    .saturating_add(room[1])
                    .min(steps.div_ceil(rows).saturating_sub(2)),
            }
        };
        let most = shared
            .checked_div(row)
            .map_or(steps, |rows| rows.min(steps));
        // Only the fewest rows for each number of segments are worth trying.
        let lengths = std::iter::successors((most > 0).then_some(most), |&rows| {
            (rows > 1).then(|| rows - 1)
        });
        let lengths = lengths.filter(|&rows| steps.div_ceil(steps.div_ceil(rows)) == rows);
        let cost =
            |one: &Self| one.recomputed() + COST_OF_A_SEGMENT * steps.div_ceil(one.rows) as f64;
        lengths.map(with).min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }

    /// About how many steps it takes without taping.
    fn recomputed(&self) -> f64 {
        let (held, segments) = (self.snapshots + 1, self.steps.div_ceil(self.rows));
        let repeats = repeats(held, segments);
        self.rows as f64 * (repeats as f64 * segments as f64 - reach(held + 1, repeats - 1))
    }

    pub fn orders(self) -> impl Iterator<Item = Order> {
        let mut end = self.steps.div_ceil(self.rows);
        let (short, mut stack) = (end * self.rows - self.steps, vec![0]);
        let first_step = move |segment: usize| (segment * self.rows).saturating_sub(short);
        std::iter::from_fn(move || {
            let (top, held) = (*stack.last()?, self.snapshots + 2 - stack.len());
            if top == end {
                stack.pop();
                return (!stack.is_empty()).then_some(Order::Pop);
            }
            let (segments, repeats) = (end - top, repeats(held, end - top));
            let ahead = reach(held, repeats - 2)
                .max(segments as f64 - reach(held - 1, repeats))
                .max(1.0) as usize;
            if held > 1 && ahead + 1 < segments {
                stack.push(top + ahead);
                return Some(Order::Push(first_step(top + ahead) - first_step(top)));
            }
            end -= 1;
            Some(Order::Reverse([
                first_step(end) - first_step(top),
                first_step(end + 1) - first_step(end),
            ]))
        })
    }

    /// The steps that it takes forwards, taped or not.
    pub fn forward_steps(self) -> usize {
        let steps = |order| match order {
            Order::Push(steps) => steps,
            Order::Reverse([plain, taped]) => plain + taped,
            Order::Pop => 0,
        };
        self.orders().map(steps).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The fewest steps that reverse so many from a state, by trying every place for the next snapshot.
    fn fewest(most: usize, snapshots: usize) -> Vec<usize> {
        let mut costs = Vec::from_iter((0..=most).map(|steps| steps * (steps + 1) / 2));
        for _ in 0..snapshots {
            let fewer = costs.clone();
            for steps in 2..=most {
                costs[steps] = (1..steps)
                    .map(|ahead| ahead + fewer[steps - ahead] + costs[ahead])
                    .min()
                    .unwrap();
            }
        }
        costs
    }

    #[test]
    fn every_step_is_reversed_once_from_the_last_and_no_schedule_is_shorter() {
        for (steps, rows, snapshots) in
            (1..60).flat_map(|steps| (0..24).map(move |k| (steps, 1 + k % 4, k / 4)))
        {
            let schedule = Schedule {
                steps,
                rows,
                snapshots,
            };
            let (mut stack, mut end) = (vec![0], steps);
            for order in schedule.orders() {
                let top = *stack.last().unwrap();
                match order {
                    Order::Push(ahead) => stack.push(top + ahead),
                    Order::Pop => drop(stack.pop()),
                    Order::Reverse([plain, taped]) => {
                        assert!(top + plain + taped == end && (taped == rows || end == taped));
                        end -= taped;
                    }
                }
                assert!(stack.len() <= snapshots + 1);
            }
            assert_eq!(end, 0);
            if rows == 1 {
                assert_eq!(
                    schedule.forward_steps(),
                    fewest(steps, snapshots)[steps],
                    "{schedule:?}"
                );
            }
        }
    }

    #[test]
    fn the_best_keeps_to_its_memory_and_tapes_all_if_it_can() {
        assert_eq!(Schedule::best(400, [10, 20], [9, 1000]), None);
        assert_eq!(
            Schedule::best(400, [10, 20], [4000, 0])
                .unwrap()
                .forward_steps(),
            400
        );
        assert_eq!(
            Schedule::best(400, [0, 20], [0, 0])
                .unwrap()
                .forward_steps(),
            400
        );
        let tight = Schedule::best(400, [10, 20], [680, 0]).unwrap();
        assert!(10 * tight.rows + 20 * tight.snapshots <= 680 && tight.forward_steps() < 800);
    }
}
