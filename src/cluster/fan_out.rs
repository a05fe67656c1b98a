//! Concurrent requests of one bundle, bounded in number and in memory.

use crate::{api::memory, manifest::Member};
use futures::{Stream, StreamExt, stream};
use std::sync::Arc;
use tokio::sync::Semaphore;

/// How many requests one bundle has under way at most.
pub const FAN_OUT: usize = 32;
/// An object counts as one more request for each such amount that it takes as a tree.
const MEMORY_PER_REQUEST: usize = 2 << 20;

/// Gives the results as they come.
pub fn fan_out<F: Future>(requests: Vec<F>) -> impl Stream<Item = F::Output> + Unpin {
    stream::iter(requests).buffer_unordered(FAN_OUT)
}

/// Lets fewer large objects be under way at once than small ones.
pub struct Room(Arc<Semaphore>);

impl Default for Room {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(FAN_OUT)))
    }
}

impl Room {
    /// The request is boxed only once it starts, so that ten thousand in a queue cost little.
    pub async fn run<F: Future>(&self, member: &Member, request: impl FnOnce() -> F) -> F::Output {
        let weight = (1 + memory::of_json(member.json.text()) / MEMORY_PER_REQUEST).min(FAN_OUT);
        let _room = self.0.acquire_many(weight as u32).await;
        Box::pin(request()).await
    }
}
