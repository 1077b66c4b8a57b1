//! Spares a busy task from polling what is hardly ever ready.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use mcpfn_wire::shared::lock;

/// Has a waker of its own, and so knows whether what was polled with it has anything new.
pub(crate) struct WhenWoken {
    alarm: Arc<Alarm>,
    own: Waker,
    /// A copy of the alarm's, to compare without its lock.
    task: Waker,
}

struct Alarm {
    has_rung: AtomicBool,
    task: Mutex<Waker>,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Ordering::SeqCst);
        lock(&self.task).wake_by_ref();
    }
}

impl WhenWoken {
    pub(crate) fn new() -> WhenWoken {
        let task = Waker::noop().clone();
        let alarm = Arc::new(Alarm { has_rung: true.into(), task: Mutex::new(task.clone()) });
        WhenWoken { own: alarm.clone().into(), alarm, task }
    }

    /// The context to poll with, the first time and after each wake-up.
    pub(crate) fn context(&mut self, cx: &Context) -> Option<Context<'_>> {
        if !self.task.will_wake(cx.waker()) {
            self.task = cx.waker().clone();
            *lock(&self.alarm.task) = self.task.clone();
        }
        self.alarm.has_rung.swap(false, Ordering::SeqCst).then(|| Context::from_waker(&self.own))
    }
}
