//! Eight threads and four streams make, share and drop tensors at random.
//!
//! `FERROGRID_STRESS_OPERATIONS` sets the length of the run, for slow tools such as
//! compute-sanitizer.

use std::sync::{Arc, Mutex};
use std::thread;

use ferrogrid::prelude::*;
use ferrogrid::{Result, Stream};
use ferrogrid_kernels::random::uniform_f64;

use crate::support::{KINDS, device, isolated};

const THREADS: usize = 8;
const LENGTHS: [usize; 4] = [1, 100, 1000, 20_000];

/// A tensor that should hold `first`, `first + 1` and so on.
struct Ramp {
    values: Tensor<i64, 1>,
    first: i64,
}

impl Ramp {
    fn new(mut values: Tensor<i64, 1>, first: i64) -> Result<Self> {
        let [index] = Expr::indices(values.shape());
        values.assign(index + first)?;
        Ok(Self { values, first })
    }

    fn check_sum(&self) -> Result<()> {
        let len = self.values.len() as i64;
        assert_eq!(self.values.sum()?, len * self.first + len * (len - 1) / 2);
        Ok(())
    }

    fn check_values(&self) -> Result<()> {
        let expected = (self.first..).take(self.values.len());
        assert!(self.values.to_vec()?.into_iter().eq(expected));
        Ok(())
    }
}

/// One operation on the current stream. Whatever it replaces is dropped, perhaps in mid-use.
fn operate(
    device: &Device,
    own: &mut Arc<Ramp>,
    slot: &Mutex<Arc<Ramp>>,
    pick: &mut impl FnMut(usize) -> usize,
) -> Result<()> {
    let (shape, number) = ([LENGTHS[pick(LENGTHS.len())]], pick(1000) as i64);
    match pick(10) {
        0 => {
            // Managed and pinned allocations are slow, and freeing one empties every stream.
            let kind = KINDS[pick(100).saturating_sub(97)];
            *own = Ramp::new(Tensor::builder(device, shape).memory(kind).zeros()?, number)?.into();
        }
        1 => *own = Ramp::new(device.current_stream().scratch_tensor(shape)?, number)?.into(),
        2 | 3 => match Arc::get_mut(own) {
            Some(ramp) => {
                ramp.values.update(|x| x + number)?;
                ramp.first += number;
            }
            None => {
                let values = (&own.values + number).to_tensor()?;
                *own = Arc::new(Ramp {
                    values,
                    first: own.first + number,
                });
            }
        },
        4 => {
            let mut values = Tensor::zeros(device, own.values.shape())?;
            values.copy_from(&own.values)?;
            *own = Arc::new(Ramp {
                values,
                first: own.first,
            });
        }
        5 => std::mem::swap(own, &mut slot.lock().unwrap()),
        6 | 7 => *own = slot.lock().unwrap().clone(),
        8 => own.check_sum()?,
        _ => own.check_values()?,
    }
    Ok(())
}

fn run(device: &Device, operations: usize) -> Result<()> {
    let streams: Vec<_> = (0..4).map(|_| Stream::new(device)).collect::<Result<_>>()?;
    let start = streams[0].scope(|| Ramp::new(Tensor::zeros(device, [10])?, 0).map(Arc::new))?;
    let slots: [_; 6] = std::array::from_fn(|_| Mutex::new(start.clone()));
    let work = |seed: u64| {
        let mut draws = (0..).map(|draw| uniform_f64(seed, draw));
        let mut pick = |count: usize| (draws.next().unwrap() * count as f64) as usize;
        let mut own = start.clone();
        for _ in 0..operations / THREADS {
            let (stream, slot) = (&streams[pick(streams.len())], &slots[pick(slots.len())]);
            stream.scope(|| operate(device, &mut own, slot, &mut pick))?;
        }
        streams[0].scope(|| own.check_values())
    };
    thread::scope(|threads| {
        let workers: Vec<_> = (0..THREADS as u64)
            .map(|seed| threads.spawn(move || work(seed)))
            .collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().unwrap())
    })
}

#[test]
fn threads_and_streams_share_tensors_and_return_all_memory() {
    isolated(&[], || {
        let operations = std::env::var("FERROGRID_STRESS_OPERATIONS");
        let operations: usize = operations.map_or(100_000, |count| count.parse().unwrap());
        let device = device();
        let in_use = || KINDS.map(|kind| device.memory_usage(kind).in_use);
        let before = in_use();
        run(&device, operations)?;
        assert_eq!(in_use(), before);
        // The driver's own count: a pool cannot give up memory that is still allocated.
        device.trim_memory()?;
        assert_eq!(device.pooled_memory()?, 0);
        Ok(())
    });
}
