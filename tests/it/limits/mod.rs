//! No request kills the server, and no caller starves another.

mod buffers;
mod faults;
mod parsing;
mod shares;
mod storage;
