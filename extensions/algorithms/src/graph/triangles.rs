//! Lists each triangle of an undirected graph once, in time O(edges^1.5) whatever its hubs.

use rayon::prelude::*;
use tidegraph_core::{Cancelled, Monitor};

use super::Lists;

/// Whether an edge belongs in the list of `node`. A hub's list is then short.
pub fn is_forward(node: u32, neighbor: u32, degree: impl Fn(u32) -> usize) -> bool {
    (degree(node), node) < (degree(neighbor), neighbor)
}

/// Visits each triangle of the nodes `u`, `v`, `w` with `u` and the items for `uv`, `uw` and `vw`.
/// `forward` has each edge once, as [`is_forward`] says. Each thread's visits share a `State`.
pub fn for_each_triangle<T: Copy + Default + Send + Sync, State: Send>(
    forward: &Lists<T>,
    neighbor: impl Fn(&T) -> u32 + Sync,
    monitor: &Monitor,
    new_state: impl Fn() -> State + Sync,
    visit: impl Fn(&mut State, u32, [&T; 3]) + Sync,
) -> Result<Vec<State>, Cancelled> {
    const NODES_PER_TURN: usize = 64;
    let threads = rayon::current_num_threads().min(forward.items.len().div_ceil(1 << 12));
    let run = |thread: usize| {
        // For each neighbour of `u`, its index in that list plus one.
        let (mut state, mut marks) = (new_state(), vec![0_u32; forward.nodes()]);
        let starts = (0..forward.nodes())
            .step_by(NODES_PER_TURN)
            .skip(thread)
            .step_by(threads);
        for u in starts.flat_map(|start| start..forward.nodes().min(start + NODES_PER_TURN)) {
            let list = &forward[u as u32];
            if list.len() < 2 {
                continue;
            }
            monitor.check()?;
            (1..)
                .zip(list)
                .for_each(|(mark, uw)| marks[neighbor(uw) as usize] = mark);
            for uv in list {
                for vw in &forward[neighbor(uv)] {
                    if let Some(index) = marks[neighbor(vw) as usize].checked_sub(1) {
                        visit(&mut state, u as u32, [uv, &list[index as usize], vw]);
                    }
                }
            }
            list.iter().for_each(|uw| marks[neighbor(uw) as usize] = 0);
        }
        Ok(state)
    };
    (0..threads).into_par_iter().map(run).collect()
}
