//! Order among commands that their buffers do not give. It holds on streams and in graphs alike.

use super::recording::with_graph;
use crate::Result;
use crate::device::{Device, Event, GraphNode, Stream};

/// A point in the work of a stream, for which others can wait.
pub(crate) struct Mark {
    event: Event,
    /// What stands for it in the graph that is being recorded.
    nodes: Vec<GraphNode>,
}

impl Mark {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            event: Event::untimed(device)?,
            nodes: Vec::new(),
        })
    }

    /// Moves it to the end of what `stream` has been given.
    pub fn set(&mut self, stream: &Stream) -> Result<()> {
        with_graph(|graph| self.nodes.clone_from(graph.tail(stream)))
            .map_or_else(|| self.event.move_to(stream), Ok)
    }

    /// Makes later work on `stream` wait for it. If that is recorded, the mark must have been set in the same graph.
    pub fn hold(&self, stream: &Stream) -> Result<()> {
        with_graph(|graph| graph.follow(stream, self.nodes.iter().copied()))
            .map_or_else(|| stream.wait(&self.event), Ok)
    }

    /// Waits for it on the host.
    pub fn synchronize(&self) -> Result<()> {
        self.event.synchronize()
    }
}

/// A change in how the next commands on a stream are ordered. Only a graph heeds it: a stream runs them all in turn.
#[derive(Clone, Copy)]
pub(crate) enum Fork {
    /// A branch begins, with this precedence. It touches nothing that other commands write before the next `Join`, and writes
    /// nothing that they touch.
    Begin(usize),
    End,
    Join,
}

impl Fork {
    pub fn submit(self, stream: &Stream) {
        with_graph(|graph| match self {
            Self::Begin(precedence) => graph.begin_branch(stream, precedence),
            Self::End => graph.end_branch(stream),
            Self::Join => graph.join(stream),
        });
    }
}
