//! Maps an iterator on several threads, keeping its order and a bounded number of items in memory.
//!
//! The workers are dedicated threads. They block on files and on the consumer, which in rayon's
//! pool could starve or deadlock a consumer that needs the pool. Only their number is taken from
//! the pool.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

/// One thread consumes the results, and this many workers keep it busy.
const MAX_WORKERS: usize = 12;
const PENDING_PER_WORKER: usize = 4;
/// The items may come from a query, whose plan needs as deep a stack as a main thread has.
const STACK_BYTES: usize = 8 << 20;

type Items<T> = Box<dyn Iterator<Item = T> + Send>;
type Work<T, U> = Arc<dyn Fn(T) -> U + Send + Sync>;

/// `items.map(work)`. No thread starts before there is a second item.
pub fn par_map_ordered<T: Send + 'static, U: Send + 'static>(
    items: impl Iterator<Item = T> + Send + 'static,
    work: impl Fn(T) -> U + Send + Sync + 'static,
) -> impl Iterator<Item = U> + Send + 'static {
    let mut items: Items<T> = Box::new(items.fuse());
    let work: Work<T, U> = Arc::new(work);
    let mut workers: Option<Workers<U>> = None;
    let mut is_first = true;
    std::iter::from_fn(move || {
        if let Some(workers) = &mut workers {
            return workers.next();
        }
        let item = items.next()?;
        if !std::mem::take(&mut is_first) && rayon::current_num_threads() > 1 {
            let rest = std::mem::replace(&mut items, Box::new(std::iter::empty()));
            workers = Some(Workers::start(rest, &work));
        }
        Some(work(item))
    })
}

struct Workers<U> {
    /// A channel for the result of each item, in order.
    results: Option<Receiver<Receiver<U>>>,
    threads: Vec<JoinHandle<()>>,
}

impl<U: Send + 'static> Workers<U> {
    fn start<T: 'static>(items: Items<T>, work: &Work<T, U>) -> Self {
        let count = rayon::current_num_threads().min(MAX_WORKERS);
        let (slots, results) = sync_channel(count * PENDING_PER_WORKER);
        let queue = Arc::new(Mutex::new((items, slots)));
        let spawn = |_| {
            let (queue, work) = (queue.clone(), work.clone());
            let serve = move || {
                while let Some((item, slot)) = next_task(&queue) {
                    // The consumer may have gone, and then nobody wants the result.
                    let _ = slot.send(work(item));
                }
            };
            let thread = std::thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn(serve);
            thread.expect("the system can start a thread")
        };
        Self {
            results: Some(results),
            threads: (0..count).map(spawn).collect(),
        }
    }

    fn next(&mut self) -> Option<U> {
        let slot = self.results.as_ref()?.recv();
        if let Ok(result) = slot.and_then(|slot| slot.recv()) {
            return Some(result);
        }
        // A worker's panic must not be mistaken for the end of the items.
        self.results = None;
        for thread in std::mem::take(&mut self.threads) {
            if let Err(panic) = thread.join() {
                std::panic::resume_unwind(panic);
            }
        }
        None
    }
}

impl<U> Drop for Workers<U> {
    fn drop(&mut self) {
        self.results = None;
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

type Queue<T, U> = Mutex<(Items<T>, SyncSender<Receiver<U>>)>;

/// The next item, and the channel for its result.
fn next_task<T, U>(queue: &Queue<T, U>) -> Option<(T, SyncSender<U>)> {
    let (items, slots) = &mut *queue.lock().ok()?;
    let (slot, result) = sync_channel(1);
    slots.send(result).ok()?;
    Some((items.next()?, slot))
}
