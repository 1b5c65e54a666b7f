//! The kinds of sample.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a sample was made from an edge (u, v, t) or from its batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[repr(u8)]
pub enum SampleKind {
    /// The edge itself.
    Edge,
    /// Another sender: (r, v, t).
    Sender,
    /// Another receiver: (u, r, t).
    Receiver,
    /// A later time: (u, v, t').
    Temporal,
    /// A loop on a node that has had none: (r, r, t).
    Loop,
    /// A later edge of one of the batch's pairs.
    Enhancement,
    /// A pair from before the batch, at time t.
    Historical,
    /// A pair from before the batch that was first seen inside the range, at time t.
    Inductive,
}

impl SampleKind {
    /// Every kind, in the order of their discriminants.
    pub const ALL: [Self; 8] = [
        Self::Edge,
        Self::Sender,
        Self::Receiver,
        Self::Temporal,
        Self::Loop,
        Self::Enhancement,
        Self::Historical,
        Self::Inductive,
    ];

    /// Its name in options and in the `kind` column.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Edge => "edge",
            Self::Sender => "sender",
            Self::Receiver => "receiver",
            Self::Temporal => "temporal",
            Self::Loop => "loop",
            Self::Enhancement => "enhancement",
            Self::Historical => "historical",
            Self::Inductive => "inductive",
        }
    }

    /// Whether samples of this kind are edges of the graph.
    #[inline]
    pub const fn label(self) -> bool {
        matches!(self, Self::Edge | Self::Enhancement)
    }

    /// Whether samples of this kind have their edge's sender and time, so that they rank receivers.
    pub const fn keeps_sender_and_time(self) -> bool {
        matches!(self, Self::Edge | Self::Receiver)
    }

    /// Whether samples of this kind are later than the edge that they were made from.
    pub const fn is_time_shifted(self) -> bool {
        matches!(self, Self::Temporal | Self::Enhancement)
    }

    /// Whether this kind is drawn once for each timestamp, and not for each edge.
    pub const fn is_per_timestamp(self) -> bool {
        matches!(self, Self::Loop)
    }
}

impl fmt::Display for SampleKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
