//! Bounds how many fetches run at once, in such a way that slow ones cannot keep others out.
//!
//! A fetch starts in the quick lane. If it takes long, it moves to the slow lane. If that is full
//! while others wait for the quick lane, it is stopped, and starts again in its turn.

use crate::tasks::FairQueue;
use std::time::Duration;
use tokio::time::{sleep, timeout};

const QUICK: Duration = Duration::from_secs(3);

pub struct Lanes {
    quick: FairQueue,
    slow: FairQueue,
}

impl Lanes {
    /// The lanes hold `concurrency` fetches together, and a quarter more for tenants that have none.
    pub fn new(concurrency: usize) -> Self {
        Self {
            quick: FairQueue::new(concurrency / 2, concurrency / 4),
            slow: FairQueue::new(concurrency / 4, concurrency / 4),
        }
    }

    pub async fn run<F: Future>(&self, tenant: &str, fetch: impl Fn() -> F) -> F::Output {
        let quick = self.quick.turn(tenant).await;
        let mut running = Box::pin(fetch());
        if let Ok(answer) = timeout(QUICK, &mut running).await {
            return answer;
        }
        let mut slow = std::pin::pin!(self.slow.turn(tenant));
        tokio::select! {
            biased;
            answer = &mut running => answer,
            _turn = &mut slow => {
                drop(quick);
                running.await
            }
            () = self.until_others_wait() => {
                drop((running, quick));
                let _turn = slow.await;
                Box::pin(fetch()).await
            }
        }
    }

    async fn until_others_wait(&self) {
        while !self.quick.has_waiters() {
            sleep(Duration::from_millis(100)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Arc;
    use tokio::{sync::Semaphore, time::Instant};

    #[tokio::test(start_paused = true)]
    async fn silent_sources_stay_within_the_bound_and_keep_nobody_out() {
        let (lanes, bound) = (Arc::new(Lanes::new(8)), Arc::new(Semaphore::new(8)));
        let silent = Vec::from_iter((0..100).map(|_| {
            let (lanes, bound) = (lanes.clone(), bound.clone());
            tokio::spawn(async move {
                let fetch = || async {
                    let _running = bound.try_acquire().unwrap();
                    std::future::pending::<()>().await
                };
                lanes.run("crowd", fetch).await
            })
        }));
        sleep(Duration::from_secs(1)).await;
        let asked_at = Instant::now();
        lanes.run("other", || async {}).await;
        assert_eq!(asked_at.elapsed(), Duration::ZERO);
        // Even their own tenant gets through, once each has had its try.
        timeout(Duration::from_secs(100), lanes.run("crowd", || async {}))
            .await
            .unwrap();
        assert!(silent.iter().all(|task| !task.is_finished()));
    }
}
