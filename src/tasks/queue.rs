//! A limit on concurrent work that is fair between tenants.

use parking_lot::Mutex;
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};
use tokio::sync::oneshot;

/// Gives out `limit` turns at a time. A free one goes to the waiting tenant that has the fewest,
/// and among equals to each in rotation.
///
/// A tenant that has none may take one of `reserve` more, so it need not wait for a busy one.
#[derive(Clone)]
pub struct FairQueue(Arc<Shared>);

struct Shared {
    limit: usize,
    reserve: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The turns that count against the limit.
    busy: usize,
    tenants: HashMap<Arc<str>, Tenant>,
    rotation: u64,
}

#[derive(Default)]
struct Tenant {
    running: usize,
    /// When it joined, or last got a turn.
    served_at: u64,
    waiting: VecDeque<oneshot::Sender<Turn>>,
}

/// Ends when it is dropped.
pub struct Turn {
    queue: FairQueue,
    tenant: Arc<str>,
    is_overdue: bool,
}

impl FairQueue {
    pub fn new(limit: usize, reserve: usize) -> Self {
        Self(Arc::new(Shared {
            limit: limit.max(1),
            reserve,
            state: Mutex::default(),
        }))
    }

    pub async fn turn(&self, tenant: &str) -> Turn {
        loop {
            let (sender, receiver) = oneshot::channel();
            self.update(|state| {
                state.rotation += 1;
                let newcomer = Tenant {
                    served_at: state.rotation,
                    ..Tenant::default()
                };
                state
                    .tenants
                    .entry(tenant.into())
                    .or_insert(newcomer)
                    .waiting
                    .push_back(sender);
            });
            // The queue drops a sender only once its receiver is gone, so this loop runs once.
            if let Ok(turn) = receiver.await {
                return turn;
            }
        }
    }

    pub fn has_waiters(&self) -> bool {
        let state = self.0.state.lock();
        state
            .tenants
            .values()
            .flat_map(|tenant| &tenant.waiting)
            .any(|waiter| !waiter.is_closed())
    }

    /// Changes the state, then gives out every turn that is free.
    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.0.state.lock();
        change(&mut state);
        let grants = Vec::from_iter(std::iter::from_fn(|| self.grant(&mut state)));
        drop(state);
        for (waiter, turn) in grants {
            // If the waiter has just gone, its turn is dropped here, and so passed on.
            let _ = waiter.send(turn);
        }
    }

    fn grant(&self, state: &mut State) -> Option<(oneshot::Sender<Turn>, Turn)> {
        let Shared { limit, reserve, .. } = *self.0;
        if state.busy >= limit + reserve {
            return None;
        }
        state.tenants.retain(|_, tenant| {
            while tenant
                .waiting
                .pop_front_if(|waiter| waiter.is_closed())
                .is_some()
            {}
            tenant.running > 0 || !tenant.waiting.is_empty()
        });
        let share = if state.busy < limit { limit } else { 1 };
        let eligible = state
            .tenants
            .iter_mut()
            .filter(|(_, tenant)| tenant.running < share && !tenant.waiting.is_empty());
        let (name, tenant) =
            eligible.min_by_key(|(_, tenant)| (tenant.running, tenant.served_at))?;
        let waiter = tenant.waiting.pop_front()?;
        state.busy += 1;
        state.rotation += 1;
        tenant.running += 1;
        tenant.served_at = state.rotation;
        Some((
            waiter,
            Turn {
                queue: self.clone(),
                tenant: name.clone(),
                is_overdue: false,
            },
        ))
    }
}

impl Turn {
    /// Runs work that may hang. Past `patience`, the turn counts only against its own tenant's share.
    pub async fn run<T>(mut self, patience: Duration, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if let Ok(result) = tokio::time::timeout(patience, &mut work).await {
            return result;
        }
        self.is_overdue = true;
        self.queue.update(|state| state.busy -= 1);
        work.await
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.queue.update(|state| {
            state.busy -= usize::from(!self.is_overdue);
            if let Some(tenant) = state.tenants.get_mut(&self.tenant) {
                tenant.running -= 1;
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::{FutureExt, future::BoxFuture};

    fn ask<'a>(queue: &'a FairQueue, tenant: &'a str) -> BoxFuture<'a, Turn> {
        let mut waiter = queue.turn(tenant).boxed();
        assert!((&mut waiter).now_or_never().is_none());
        waiter
    }

    #[test]
    fn a_newcomer_goes_before_a_crowd() {
        let queue = FairQueue::new(1, 0);
        let running = queue.turn("crowd").now_or_never().unwrap();
        let mut crowd = Vec::from_iter((0..100).map(|_| ask(&queue, "crowd")));
        let mut newcomer = ask(&queue, "newcomer");
        drop(running);
        let second = crowd.remove(0).now_or_never().unwrap();
        assert!((&mut newcomer).now_or_never().is_none());
        drop(second);
        assert!(newcomer.now_or_never().is_some());
    }

    #[test]
    fn the_reserve_is_for_tenants_that_have_nothing_and_is_bounded() {
        let queue = FairQueue::new(1, 1);
        let _first = queue.turn("a").now_or_never().unwrap();
        let _more = ask(&queue, "a");
        let _second = queue.turn("b").now_or_never().unwrap();
        let _third = ask(&queue, "c");
        assert!(queue.has_waiters());
    }

    #[test]
    fn a_waiter_that_has_gone_takes_no_turn() {
        let queue = FairQueue::new(1, 0);
        let running = queue.turn("a").now_or_never().unwrap();
        drop(ask(&queue, "b"));
        assert!(!queue.has_waiters());
        drop(running);
        assert!(queue.turn("c").now_or_never().is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_hangs_holds_up_only_its_own_tenant() {
        let queue = FairQueue::new(1, 0);
        let stuck = queue.turn("a").await;
        tokio::spawn(stuck.run(Duration::from_secs(3), std::future::pending::<()>()));
        drop(queue.turn("b").await);
        let _own = ask(&queue, "a");
    }
}
