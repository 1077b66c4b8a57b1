//! Takes the process's standard streams for the protocol alone.

use std::fs::File;
use std::io;

use mcpfn_core::Server;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::Instant;

use crate::connection;
use crate::peer::Peer;
use crate::signals::Signals;
use crate::thread_reader::ThreadReader;

type BoxedSource = Box<dyn AsyncRead + Unpin + Send>;
type BoxedSink = Box<dyn AsyncWrite + Unpin + Send>;

/// Private copies of standard input and output, which child processes do not inherit.
#[allow(missing_docs)]
pub struct Pipes {
    pub input: File,
    pub output: File,
}

impl Pipes {
    /// Serves them until the input closes, the output breaks or a signal arrives. Returns the time
    /// by which the calls that are left should end.
    pub async fn serve(self, server: Server) -> io::Result<Instant> {
        let signals = Signals::listen()?;
        let (mut input, mut output) = self.open()?;
        mcpfn_core::transport::open_store(&server).map_err(io::Error::other)?;
        mcpfn_core::transport::resume_tasks(&server);
        // The inspector and `mcpfn call` set it for the server that they start.
        let is_developer = std::env::var_os("MCPFN_SHOW_ERRORS").is_some_and(|value| value == "1");
        let peer = Peer::local().show_errors(is_developer);
        connection::serve(server, peer, &mut input, &mut output, Some(signals)).await
    }
}

#[cfg(unix)]
mod platform {
    use std::fs::FileType;
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    use tokio::net::UnixStream;
    use tokio::net::unix::pipe;

    use super::*;

    impl Pipes {
        /// Points standard output at stderr, and standard input at nothing.
        pub fn take() -> io::Result<Pipes> {
            let input = io::stdin().as_fd().try_clone_to_owned()?.into();
            let output = io::stdout().as_fd().try_clone_to_owned()?.into();
            rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
            rustix::stdio::dup2_stdout(io::stderr())?;
            Ok(Pipes { input, output })
        }

        /// Pipes, and the sockets that Node.js gives its children, are polled. Anything else
        /// takes a thread.
        pub(super) fn open(self) -> io::Result<(BoxedSource, BoxedSink)> {
            let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?).metadata()?;
            // After `2>&1`, not blocking here would make `eprintln!` fail.
            let private_type = |file: &File| -> io::Result<Option<FileType>> {
                let own = file.metadata()?;
                let is_stderr = own.dev() == stderr.dev() && own.ino() == stderr.ino();
                Ok((!is_stderr).then(|| own.file_type()))
            };
            enlarge(&self.input);
            enlarge(&self.output);
            let input: BoxedSource = match private_type(&self.input)? {
                Some(kind) if kind.is_fifo() => Box::new(pipe::Receiver::from_file(self.input)?),
                Some(kind) if kind.is_socket() => Box::new(socket(self.input)?),
                _ => Box::new(ThreadReader::spawn(self.input)?),
            };
            let output: BoxedSink = match private_type(&self.output)? {
                Some(kind) if kind.is_fifo() => Box::new(pipe::Sender::from_file(self.output)?),
                Some(kind) if kind.is_socket() => Box::new(socket(self.output)?),
                _ => Box::new(tokio::fs::File::from_std(self.output)),
            };
            Ok((input, output))
        }
    }

    /// A large message then takes fewer turns between the two processes. A user's pipes share a
    /// quota of 64 MiB, so this is less than the 1 MiB that Linux would give.
    #[cfg(target_os = "linux")]
    fn enlarge(file: &File) {
        // What is not a pipe, or has no quota left, works as it is.
        let _ = rustix::pipe::fcntl_setpipe_size(file, 256 << 10);
    }

    #[cfg(not(target_os = "linux"))]
    fn enlarge(_: &File) {}

    fn socket(file: File) -> io::Result<UnixStream> {
        let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket)
    }
}

#[cfg(windows)]
mod platform {
    use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, IntoRawHandle, OwnedHandle};

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
    use windows_sys::Win32::System::Console::{
        STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
    };

    use super::*;

    impl Pipes {
        /// Points standard output at stderr, and standard input at nothing.
        pub fn take() -> io::Result<Pipes> {
            let input = io::stdin().as_handle().try_clone_to_owned()?.into();
            let output = io::stdout().as_handle().try_clone_to_owned()?.into();
            keep_from_children(io::stdin().as_handle());
            keep_from_children(io::stdout().as_handle());
            replace(STD_INPUT_HANDLE, File::open("NUL")?.into())?;
            replace(STD_OUTPUT_HANDLE, io::stderr().as_handle().try_clone_to_owned()?)?;
            Ok(Pipes { input, output })
        }

        pub(super) fn open(self) -> io::Result<(BoxedSource, BoxedSink)> {
            Ok((
                Box::new(ThreadReader::spawn(self.input)?),
                Box::new(tokio::fs::File::from_std(self.output)),
            ))
        }
    }

    /// The first handles stay open, since the C runtime has them too. A child that inherited them
    /// would hide from the client that the server has ended.
    // The standard library has no safe way to change a handle's flags.
    #[allow(unsafe_code)]
    fn keep_from_children(handle: BorrowedHandle) {
        // After `2>&1` it may be stderr too, which children need.
        if handle.as_raw_handle() != io::stderr().as_raw_handle() {
            // SAFETY: the handle is open, or null if the process was given none. Then the call
            // fails, and there is nothing to inherit.
            unsafe { SetHandleInformation(handle.as_raw_handle(), HANDLE_FLAG_INHERIT, 0) };
        }
    }

    // The standard library has no safe way to replace a standard handle.
    #[allow(unsafe_code)]
    fn replace(which: STD_HANDLE, handle: OwnedHandle) -> io::Result<()> {
        // SAFETY: the handle is open, and is given up here, so nothing ever closes it.
        match unsafe { SetStdHandle(which, handle.into_raw_handle()) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}
