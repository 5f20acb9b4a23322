//! Executable memory, as each system requires it. Pages are never writable and executable at
//! once, except under macOS's `MAP_JIT`, where the hardened runtime allows no other kind.

use std::ffi::c_void;
use std::ptr::NonNull;

pub struct Pages {
    start: NonNull<c_void>,
    #[cfg_attr(windows, expect(dead_code, reason = "Windows frees by address alone"))]
    len: usize,
}

// SAFETY: the pages are never written once they are made.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    pub fn start(&self) -> *const u8 {
        self.start.as_ptr().cast()
    }

    /// # Safety
    /// The pages must be writable, and at least as long as the code.
    unsafe fn write(&self, code: &[u8]) {
        // SAFETY: as the caller promises.
        unsafe { self.start.cast::<u8>().as_ptr().copy_from(code.as_ptr(), code.len()) };
    }
}

#[cfg(unix)]
mod unix {
    use libc::{MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE, c_int};

    use super::{NonNull, Pages};

    impl Pages {
        fn map(len: usize, protection: c_int, flags: c_int) -> Option<Self> {
            let flags = flags | MAP_PRIVATE | MAP_ANON;
            // SAFETY: a new anonymous mapping disturbs no memory that is in use.
            let start = unsafe { libc::mmap(std::ptr::null_mut(), len, protection, flags, -1, 0) };
            NonNull::new(start).filter(|_| start != MAP_FAILED).map(|start| Pages { start, len })
        }

        /// `None` if the system refuses.
        #[cfg(target_os = "macos")]
        pub fn holding(code: &[u8]) -> Option<Self> {
            unsafe extern "C" {
                fn sys_icache_invalidate(start: *mut libc::c_void, len: usize);
            }
            let pages = Self::map(code.len(), PROT_READ | PROT_WRITE | PROT_EXEC, libc::MAP_JIT)?;
            // SAFETY: the pages are ours, and this thread runs no generated code while it can
            // write to them.
            unsafe {
                #[cfg(target_arch = "aarch64")]
                libc::pthread_jit_write_protect_np(0);
                pages.write(code);
                #[cfg(target_arch = "aarch64")]
                libc::pthread_jit_write_protect_np(1);
                sys_icache_invalidate(pages.start.as_ptr(), pages.len);
            }
            Some(pages)
        }

        /// `None` if the system refuses.
        #[cfg(not(target_os = "macos"))]
        pub fn holding(code: &[u8]) -> Option<Self> {
            #[cfg(target_arch = "aarch64")]
            unsafe extern "C" {
                fn __clear_cache(start: *const u8, end: *const u8);
            }
            let pages = Self::map(code.len(), PROT_READ | PROT_WRITE, 0)?;
            // SAFETY: the pages are ours, and writable until the last call.
            let status = unsafe {
                pages.write(code);
                #[cfg(target_arch = "aarch64")]
                __clear_cache(pages.start(), pages.start().add(pages.len));
                libc::mprotect(pages.start.as_ptr(), pages.len, PROT_READ | PROT_EXEC)
            };
            (status == 0).then_some(pages)
        }
    }

    impl Drop for Pages {
        fn drop(&mut self) {
            // SAFETY: every instance that can enter the code keeps its owner alive.
            unsafe { libc::munmap(self.start.as_ptr(), self.len) };
        }
    }
}

#[cfg(windows)]
mod windows {
    use super::{NonNull, Pages, c_void};

    const MEM_COMMIT_AND_RESERVE: u32 = 0x3000;
    const MEM_RELEASE: u32 = 0x8000;
    const PAGE_READWRITE: u32 = 0x04;
    const PAGE_EXECUTE_READ: u32 = 0x20;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn VirtualAlloc(at: *mut c_void, len: usize, kind: u32, protection: u32) -> *mut c_void;
        fn VirtualProtect(at: *mut c_void, len: usize, protection: u32, old: *mut u32) -> i32;
        fn VirtualFree(at: *mut c_void, len: usize, kind: u32) -> i32;
        fn GetCurrentProcess() -> *mut c_void;
        fn FlushInstructionCache(process: *mut c_void, at: *const c_void, len: usize) -> i32;
    }

    impl Pages {
        /// `None` if the system refuses.
        pub fn holding(code: &[u8]) -> Option<Self> {
            let (anywhere, len) = (std::ptr::null_mut(), code.len());
            // SAFETY: the pages are new, ours, and writable until they are protected.
            unsafe {
                let start = VirtualAlloc(anywhere, len, MEM_COMMIT_AND_RESERVE, PAGE_READWRITE);
                let pages = Pages { start: NonNull::new(start)?, len };
                pages.write(code);
                let is_ready = VirtualProtect(start, len, PAGE_EXECUTE_READ, &mut 0) != 0
                    && FlushInstructionCache(GetCurrentProcess(), start, len) != 0;
                is_ready.then_some(pages)
            }
        }
    }

    impl Drop for Pages {
        fn drop(&mut self) {
            // SAFETY: every instance that can enter the code keeps its owner alive.
            unsafe { VirtualFree(self.start.as_ptr(), 0, MEM_RELEASE) };
        }
    }
}
