//! The numbers and names of the motifs.

use std::sync::LazyLock;

pub const MOTIFS: usize = 36;

/// A directed edge between two of the nodes 0, 1 and 2, as an index in `ENDS`. The lowest bit is
/// its direction.
pub type EdgeKind = usize;

pub const NODES_01: EdgeKind = 0;
pub const NODES_02: EdgeKind = 2;
pub const NODES_12: EdgeKind = 4;
const ENDS: [[usize; 2]; 6] = [[0, 1], [1, 0], [0, 2], [2, 0], [1, 2], [2, 1]];

/// The motif of three edges in order of time. With the nodes renamed so that the first edge goes
/// from 0 to 1, its number has the other two edges as digits.
pub fn motif([first, second, third]: [EdgeKind; 3]) -> usize {
    6 * RENAMED[first][second] + RENAMED[first][third]
}

const RENAMED: [[EdgeKind; 6]; 6] = {
    let (mut table, mut cell) = ([[0; 6]; 6], 0);
    while cell < 6 * 6 * 6 {
        let (first, edge, renamed) = (cell / 36, cell / 6 % 6, cell % 6);
        let nodes = [
            ENDS[first][0],
            ENDS[first][1],
            3 - ENDS[first][0] - ENDS[first][1],
        ];
        if nodes[ENDS[renamed][0]] == ENDS[edge][0] && nodes[ENDS[renamed][1]] == ENDS[edge][1] {
            table[first][edge] = renamed;
        }
        cell += 1;
    }
    table
};

/// Such as `ab,bc,ca`.
pub fn name(motif: usize) -> &'static str {
    static NAMES: LazyLock<[String; MOTIFS]> = LazyLock::new(|| {
        let edge = |kind: EdgeKind| String::from_iter(ENDS[kind].map(|node| ['a', 'b', 'c'][node]));
        std::array::from_fn(|motif| [0, motif / 6, motif % 6].map(edge).join(","))
    });
    &NAMES[motif]
}
