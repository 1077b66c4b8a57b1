//! The part of a running call that other requests can reach.

use std::cell::LazyCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use tokio::sync::Notify;

use crate::base::lock;
use crate::session::conversation::Conversation;

/// Cancels a call, wakes the code that drives it, and holds its questions.
pub(crate) struct Control {
    is_over: AtomicBool,
    is_cancelled: AtomicBool,
    cancellation: Notify,
    attention: Notify,
    conversation: Mutex<LazyConversation>,
    /// It is read and written only under the lock of `conversation`.
    has_conversation: AtomicBool,
}

/// Most calls never need one, and it is larger than the rest of a request.
pub(crate) type LazyConversation = LazyCell<Box<Conversation>>;

impl Default for Control {
    fn default() -> Control {
        Control {
            is_over: AtomicBool::new(false),
            is_cancelled: AtomicBool::new(false),
            cancellation: Notify::new(),
            attention: Notify::new(),
            conversation: Mutex::new(LazyCell::new(Box::default)),
            has_conversation: AtomicBool::new(false),
        }
    }
}

/// A running call, as the rest of its session sees it.
pub(crate) trait Controlled: Send + Sync {
    fn control(&self) -> &Control;

    /// Whether its request has this id, in the spelling of `Envelope::key`.
    fn has_id(&self, id: &str) -> bool;

    /// Whether its questions go out as requests, to be answered on its session.
    fn asks_on_session(&self) -> bool;

    /// Sends a notification to its client, ahead of its reply.
    fn notify(&self, text: String);
}

impl Control {
    pub(crate) fn conversation(&self) -> MutexGuard<'_, LazyConversation> {
        let conversation = lock(&self.conversation);
        self.has_conversation.store(true, Ordering::Relaxed);
        conversation
    }

    /// Whether nobody waits for the result any more.
    pub(crate) fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    /// Marks the handler as done with, so that whatever it left running stops talking.
    pub(crate) fn end(&self) {
        self.is_over.store(true, Ordering::Relaxed);
        let mut conversation = lock(&self.conversation);
        if self.has_conversation.load(Ordering::Relaxed) {
            return conversation.end();
        }
        *conversation = LazyCell::new(|| {
            let mut ended = Box::<Conversation>::default();
            ended.end();
            ended
        });
    }

    /// Stops the call, without letting the handler run any further.
    pub(crate) fn cancel(&self) {
        self.is_over.store(true, Ordering::Relaxed);
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.cancellation.notify_one();
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    pub(crate) async fn cancelled(&self) {
        self.cancellation.notified().await;
    }

    /// Wakes the code that drives the handler, to look at the conversation.
    pub(crate) fn request_attention(&self) {
        self.attention.notify_one();
    }

    pub(crate) async fn attention_requested(&self) {
        self.attention.notified().await;
    }
}
