//! What was found, as a table and as JSON.

use std::fmt;

use ferrogrid::Transport;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub device: String,
    pub mpi: String,
    pub ranks: usize,
    pub side: usize,
    /// The transport that `Auto` takes.
    pub auto: String,
    /// A step on one rank that sends nothing.
    pub alone_ms: f64,
    pub transports: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    name: String,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Serialize)]
#[serde(tag = "verdict", rename_all = "lowercase")]
pub enum Verdict {
    Correct { timings: Vec<Timing> },
    Wrong,
    Unavailable { cause: String },
}

#[derive(Serialize)]
pub struct Timing {
    ranks: usize,
    weak_ms: f64,
    weak_efficiency: f64,
    strong_ms: f64,
    strong_efficiency: f64,
}

impl Timing {
    pub fn new(ranks: usize, [weak_ms, strong_ms]: [f64; 2], alone_ms: f64) -> Self {
        Self {
            ranks,
            weak_ms,
            weak_efficiency: alone_ms / weak_ms,
            strong_ms,
            strong_efficiency: alone_ms / (ranks as f64 * strong_ms),
        }
    }
}

impl Report {
    pub fn add(&mut self, transport: Transport, verdict: Verdict) {
        self.transports.push(Finding {
            name: transport.to_string(),
            verdict,
        });
    }

    /// The first transport that has delivered wrong values.
    pub fn wrong(&self) -> Option<&str> {
        self.transports
            .iter()
            .find(|finding| matches!(finding.verdict, Verdict::Wrong))
            .map(|finding| &*finding.name)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            device,
            mpi,
            ranks,
            side,
            auto,
            alone_ms,
            transports,
        } = self;
        writeln!(
            f,
            "{ranks} rank(s) on {device}\nMPI: {mpi}\nThe transport auto takes {auto}."
        )?;
        writeln!(
            f,
            "A heat step on {side}³ points takes {alone_ms:.3} ms with no messages.\n"
        )?;
        writeln!(
            f,
            "transport  values   ranks    weak, ms  efficiency  strong, ms  efficiency"
        )?;
        for Finding { name, verdict } in transports {
            match verdict {
                Verdict::Wrong => writeln!(f, "{name:<11}WRONG")?,
                Verdict::Unavailable { cause } => writeln!(f, "{name:<11}unavailable: {cause}")?,
                Verdict::Correct { timings } => {
                    for Timing {
                        ranks,
                        weak_ms,
                        weak_efficiency,
                        strong_ms,
                        strong_efficiency,
                    } in timings
                    {
                        let [weak, strong] =
                            [weak_efficiency, strong_efficiency].map(|share| 100.0 * share);
                        writeln!(
                            f,
                            "{name:<11}correct{ranks:>7}{weak_ms:>12.3}{weak:>11.0}%{strong_ms:>12.3}{strong:>11.0}%"
                        )?;
                    }
                }
            }
        }
        Ok(())
    }
}
