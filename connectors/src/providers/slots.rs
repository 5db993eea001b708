//! Bounds the requests in flight, where each has a connection to itself.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use bellwire_schemas::{Lane, Verdict};
use futures_util::{FutureExt, future::BoxFuture, task::AtomicWaker};

use super::limits::share;

pub struct Slots {
    most: usize,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    taken: AtomicUsize,
    waker: AtomicWaker,
}

struct Slot(Arc<Shared>);

impl Slots {
    pub fn new(most: usize) -> Self {
        Self { most, shared: Arc::default() }
    }

    pub fn taken(&self) -> usize {
        self.shared.taken.load(Relaxed)
    }

    /// Wakes the task when a request next ends.
    pub fn watch(&self, cx: &Context<'_>) {
        self.shared.waker.register(cx.waker());
    }

    pub fn poll_free(&self, cx: &Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        if self.taken() < share(lane, self.most) {
            return Poll::Ready(Ok(()));
        }
        self.watch(cx);
        Poll::Pending
    }

    /// Holds a slot until the request ends or is dropped.
    pub fn occupy(
        &self,
        request: impl Future<Output = Verdict> + Send + 'static,
    ) -> BoxFuture<'static, Verdict> {
        self.shared.taken.fetch_add(1, Relaxed);
        let slot = Slot(self.shared.clone());
        Box::pin(request.inspect(move |_| drop(slot)))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.taken.fetch_sub(1, Relaxed);
        self.0.waker.wake();
    }
}
