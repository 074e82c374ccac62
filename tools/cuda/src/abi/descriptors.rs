//! Passes two open files over a Unix socket, which stable `std` cannot do.

#![allow(unsafe_code, reason = "calls sendmsg and recvmsg")]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;

/// Linux's `msghdr`.
#[repr(C)]
struct Message {
    name: *mut u8,
    name_bytes: u32,
    parts: *mut Part,
    part_count: usize,
    rights: *mut Rights,
    rights_bytes: usize,
    flags: i32,
}

/// `iovec`.
#[repr(C)]
struct Part(*mut u8, usize);

/// `cmsghdr` and its data.
#[derive(Default)]
#[repr(C)]
struct Rights {
    bytes: usize,
    level_and_kind: [i32; 2],
    files: [i32; 2],
}

/// `SOL_SOCKET` and `SCM_RIGHTS`.
const RIGHTS: [i32; 2] = [1, 1];
const MSG_NOSIGNAL: i32 = 0x4000;
const MSG_CMSG_CLOEXEC: i32 = 0x4000_0000;

unsafe extern "C" {
    fn sendmsg(socket: i32, message: *const Message, flags: i32) -> isize;
    fn recvmsg(socket: i32, message: *mut Message, flags: i32) -> isize;
}

/// Makes a message of one byte and `rights` for `call`, and repeats it if a signal interrupts.
fn transfer(rights: &mut Rights, call: impl Fn(&mut Message) -> isize) -> io::Result<usize> {
    let mut byte = 0;
    let mut part = Part(&raw mut byte, 1);
    let mut message = Message {
        name: null_mut(),
        name_bytes: 0,
        parts: &raw mut part,
        part_count: 1,
        rights,
        rights_bytes: size_of::<Rights>(),
        flags: 0,
    };
    loop {
        match usize::try_from(call(&mut message)).map_err(|_| io::Error::last_os_error()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

pub fn send(socket: i32, files: [BorrowedFd<'_>; 2]) -> io::Result<()> {
    let files = files.map(|file| file.as_raw_fd());
    let mut rights = Rights { bytes: size_of::<Rights>(), level_and_kind: RIGHTS, files };
    // SAFETY: the message points at live buffers of the sizes that it gives.
    transfer(&mut rights, |message| unsafe { sendmsg(socket, message, MSG_NOSIGNAL) }).map(drop)
}

/// The next two files, or `None` once nobody can send any more.
pub fn receive(socket: BorrowedFd<'_>) -> io::Result<Option<[OwnedFd; 2]>> {
    loop {
        let (socket, mut rights) = (socket.as_raw_fd(), Rights::default());
        // SAFETY: as in `send`.
        if transfer(&mut rights, |it| unsafe { recvmsg(socket, it, MSG_CMSG_CLOEXEC) })? == 0 {
            return Ok(None);
        }
        if (rights.bytes, rights.level_and_kind) == (size_of::<Rights>(), RIGHTS) {
            // SAFETY: the kernel has just opened these for us.
            return Ok(Some(rights.files.map(|file| unsafe { OwnedFd::from_raw_fd(file) })));
        }
    }
}
