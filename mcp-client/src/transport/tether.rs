//! Has the system kill a child's process group when this process ends, however it ends.
//!
//! On Windows the job object does that. macOS has no way.

use std::io;

/// Both ends of a pipe. When either is closed, Linux sends the signal of the other to its owner.
/// Unlike the parent-death signal, this reaches grandchildren, and outlasts the starting thread.
pub(super) struct Tether {
    #[cfg(target_os = "linux")]
    _ends: (io::PipeReader, io::PipeWriter),
}

impl Tether {
    #[cfg(target_os = "linux")]
    pub(super) fn to_group(leader: u32) -> io::Result<Tether> {
        use std::os::fd::AsRawFd;

        /// The libc crate lacks it. It is the same on every architecture that Rust has.
        const F_SETSIG: i32 = 10;

        let group = -i32::try_from(leader).map_err(io::Error::other)?;
        let (reader, writer) = io::pipe()?;
        let settings =
            [(libc::F_SETOWN, group), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)];
        for end in [reader.as_raw_fd(), writer.as_raw_fd()] {
            for (command, value) in settings {
                // SAFETY: these commands take an integer and touch no memory, and the descriptor is
                // ours. Neither rustix nor nix has a safe form of the first two.
                #[allow(unsafe_code)]
                if unsafe { libc::fcntl(end, command, value) } == -1 {
                    return Err(io::Error::last_os_error());
                }
            }
        }
        Ok(Tether { _ends: (reader, writer) })
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn to_group(_leader: u32) -> io::Result<Tether> {
        Ok(Tether {})
    }
}
