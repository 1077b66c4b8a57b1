//! A child process and all that it has started.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::process::Command;
use tokio::time::timeout;

use super::descendants::Descendants;
use super::tether::Tether;

/// How long a child has to exit once its input has closed, and again once it has been signalled.
const GRACE: Duration = Duration::from_secs(2);

/// They are killed even if the runtime drops this early.
pub struct Group {
    /// The first of them.
    pub child: Box<dyn ChildWrapper>,
    descendants: Descendants,
    is_killed: bool,
    tether: Option<Tether>,
}

pub(super) fn leading_a_group(command: Command) -> CommandWrap {
    let mut command = CommandWrap::from(command);
    command.wrap(KillOnDrop);
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessGroup::leader());
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::JobObject);
    command
}

impl Group {
    /// Where the system allows, it does not outlive this process.
    pub fn start(command: Command) -> io::Result<Group> {
        Group::spawn(&mut leading_a_group(command), true)
    }

    pub(super) fn spawn(command: &mut CommandWrap, is_tethered: bool) -> io::Result<Group> {
        let child = command.spawn()?;
        let leader = child.id().filter(|_| is_tethered);
        let mut group =
            Group { child, descendants: Descendants::default(), is_killed: false, tether: None };
        group.tether = leader.map(Tether::to_group).transpose()?;
        Ok(group)
    }

    /// Waits for the child alone.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.inner_mut().wait().await
    }

    pub(super) fn note_descendants(&mut self) {
        self.descendants.note(self.child.id());
    }

    /// Asks them to stop, where there is a signal for that.
    pub fn terminate(&mut self) {
        self.note_descendants();
        #[cfg(unix)]
        let _ = self.child.signal(rustix::process::Signal::TERM.as_raw());
    }

    /// Waits a little, asks, and then kills whatever is left.
    pub async fn stop(&mut self) -> io::Result<ExitStatus> {
        if timeout(GRACE, self.wait()).await.is_err() && cfg!(unix) {
            self.terminate();
            let _ = timeout(GRACE, self.wait()).await;
        }
        self.kill();
        self.wait().await
    }

    fn kill(&mut self) {
        if !std::mem::replace(&mut self.is_killed, true) {
            self.note_descendants();
            let _ = self.child.start_kill();
            self.descendants.kill();
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}
