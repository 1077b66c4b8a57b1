//! Finds the descendants that have left a child's process group, as browsers and daemons do.
//!
//! Only Linux needs this and can do it. On Windows, nothing leaves a job object.

pub(super) use platform::Descendants;

#[cfg(target_os = "linux")]
mod platform {
    use std::fs;
    use std::os::fd::OwnedFd;

    use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

    /// Handles, and not numbers, which another process could have by the time they are used.
    #[derive(Default)]
    pub(crate) struct Descendants(Vec<OwnedFd>);

    impl Descendants {
        /// This must come before the child exits, when they lose their tie to it.
        pub(crate) fn note(&mut self, child: Option<u32>) {
            let mut parents: Vec<_> =
                child.and_then(|id| i32::try_from(id).ok()).into_iter().collect();
            while let Some(parent) = parents.pop() {
                for id in children_of(parent) {
                    self.0.extend(
                        Pid::from_raw(id).and_then(|id| pidfd_open(id, PidfdFlags::empty()).ok()),
                    );
                    parents.push(id);
                }
            }
        }

        pub(crate) fn kill(&mut self) {
            for process in self.0.drain(..) {
                let _ = pidfd_send_signal(process, Signal::KILL);
            }
        }
    }

    fn children_of(parent: i32) -> Vec<i32> {
        let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
        let lists: String =
            threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
        lists.split_whitespace().flat_map(str::parse).collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    #[derive(Default)]
    pub(crate) struct Descendants {}

    impl Descendants {
        pub(crate) fn note(&mut self, _child: Option<u32>) {}

        pub(crate) fn kill(&mut self) {}
    }
}
