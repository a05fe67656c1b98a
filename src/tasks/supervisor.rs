//! Background tasks that the process cannot do without.
//!
//! A controller whose watch has died looks healthy and does nothing. So if one of these ends, the
//! process exits, and Kubernetes starts it again.

use futures::FutureExt;
use std::panic::AssertUnwindSafe;
use tokio::{sync::SetOnce, task::AbortHandle};

static DEATH: SetOnce<&'static str> = SetOnce::const_new();

/// Spawns a task that runs until it is aborted.
pub fn spawn_vital(
    name: &'static str,
    task: impl Future<Output = ()> + Send + 'static,
) -> AbortHandle {
    let supervised = AssertUnwindSafe(task).catch_unwind().map(move |_| {
        // Only the first death is told.
        let _ = DEATH.set(name);
    });
    tokio::spawn(supervised).abort_handle()
}

/// Spawns a task that may end, but not by a panic.
pub fn spawn_vital_until_done(
    name: &'static str,
    task: impl Future<Output = ()> + Send + 'static,
) -> AbortHandle {
    // An async block would keep room for the task twice.
    tokio::spawn(AssertUnwindSafe(task).catch_unwind().map(move |ended| {
        if ended.is_err() {
            let _ = DEATH.set(name);
        }
    }))
    .abort_handle()
}

/// Waits until a vital task has returned or panicked, and gives its name.
pub async fn first_death() -> &'static str {
    DEATH.wait().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_a_death_and_an_abort_is_not() {
        let aborted = spawn_vital("aborted", std::future::pending());
        aborted.abort();
        while !aborted.is_finished() {
            tokio::task::yield_now().await;
        }
        spawn_vital("broken", async { panic!("a bug") });
        assert_eq!(first_death().await, "broken");
    }
}
