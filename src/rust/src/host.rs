//! Calls into R that may jump: evaluation, progress and the check for Ctrl-C.
//!
//! A jump is caught and held, Rust returns as from any other error, and R then resumes it. So the
//! caller's handlers see conditions unchanged, and no destructor is skipped.

use std::cell::Cell;
use std::ffi::c_void;
use std::time::{Duration, Instant};

use ergodic_inference::{Error, Interrupt, Reading, Result, Workers};
use extendr_api::prelude::*;
use extendr_ffi::{R_MakeUnwindCont, R_NilValue, R_PreserveObject, SEXP};

#[allow(improper_ctypes, reason = "a SEXP is an opaque pointer")]
unsafe extern "C" {
    fn ergodic_unwind_protect(
        body: extern "C" fn(*mut c_void) -> SEXP,
        data: *mut c_void,
        token: SEXP,
    ) -> SEXP;
    pub fn Rf_eval(call: SEXP, frame: SEXP) -> SEXP;
    fn R_FindNamespace(name: SEXP) -> SEXP;
    fn R_CheckUserInterrupt();
    fn R_ContinueUnwind(token: SEXP) -> !;
}

thread_local! {
    /// Where R records a jump. It is null on every thread but R's own.
    static TOKEN: Cell<SEXP> = const { Cell::new(std::ptr::null_mut()) };
    /// While a jump is held, R must not be entered: that would overwrite the token.
    static HOLDS_JUMP: Cell<bool> = const { Cell::new(false) };
}

/// Marks this thread as R's. Only entry points call it.
pub fn enter() {
    if TOKEN.get().is_null() {
        // SAFETY: R called us on this thread, and the token is preserved before R can collect it.
        unsafe {
            TOKEN.set(R_MakeUnwindCont());
            R_PreserveObject(TOKEN.get());
        }
    }
}

/// Whether a jump was held, which the R side must now resume.
pub fn take_jump() -> bool {
    HOLDS_JUMP.replace(false)
}

/// Runs `body`, whose result stays protected until the next call. If R jumps, the error is
/// `Interrupted`. It panics on any thread but R's.
///
/// # Safety
/// R may jump out of `body`, so it must own nothing with a destructor, and it must not panic.
pub unsafe fn guarded<F: FnMut() -> SEXP>(mut body: F) -> Result<SEXP> {
    extern "C" fn call<F: FnMut() -> SEXP>(body: *mut c_void) -> SEXP {
        // SAFETY: `guarded` passes its own `body`, which outlives this call.
        unsafe { (*body.cast::<F>())() }
    }

    let token = TOKEN.get();
    assert!(!token.is_null(), "R was called from a worker thread");
    if HOLDS_JUMP.get() {
        return Err(Error::interrupted());
    }
    // SAFETY: this is R's thread, and the caller vouches for `body`.
    let result = unsafe { ergodic_unwind_protect(call::<F>, (&raw mut body).cast(), token) };
    if result.is_null() {
        HOLDS_JUMP.set(true);
        return Err(Error::interrupted());
    }
    Ok(result)
}

/// Lets R handle events, and says whether it wants to stop: for Ctrl-C, or a time limit.
fn poll() -> bool {
    // SAFETY: the closure owns nothing.
    unsafe {
        guarded(|| {
            R_CheckUserInterrupt();
            R_NilValue
        })
    }
    .is_err()
}

/// Passes a reading to R's `show_progress()`. If that jumps, the next poll stops the run.
fn show_progress(reading: Reading) {
    let Reading { stage, share, elapsed } = reading;
    let call = lang!("show_progress", stage, share, elapsed.as_secs_f64());
    let package = Robj::from("ergodic");
    // SAFETY: the closure only borrows, and a loaded namespace is always protected.
    drop(unsafe { guarded(|| Rf_eval(call.get(), R_FindNamespace(package.get()))) });
}

/// For single calls on R's own thread, which are no run and show no progress.
pub fn interrupt() -> Interrupt {
    Workers::in_place(poll).interrupt().clone()
}

/// Workers for the `threads` that R's `count_threads()` chose. None means R's own thread, which is
/// the only one where callbacks may run.
pub fn workers(threads: usize) -> Result<Workers> {
    let workers =
        if threads == 0 { Workers::in_place(poll) } else { Workers::on_threads(threads, poll)? };
    Ok(workers.showing(show_progress))
}

/// R's own thread, for work that is also to stop once it has taken `limit`.
pub fn workers_for(limit: Duration) -> Workers {
    let start = Instant::now();
    Workers::in_place(move || poll() || start.elapsed() > limit).showing(show_progress)
}

/// Whether it was R that stopped the work.
pub fn holds_jump() -> bool {
    HOLDS_JUMP.get()
}

/// Lets go of the last guarded result, so that the token neither keeps it alive nor makes R copy it.
pub fn release_result() {
    // SAFETY: the closure owns nothing. With a jump held it does not run, which keeps the token.
    drop(unsafe { guarded(|| R_NilValue) });
}

/// An R object that the arguments of the running entry point keep alive. Unlike an `Robj`, it may
/// ride along on other threads, though only R's thread can open it.
#[derive(Clone, Copy)]
pub struct Borrowed(SEXP);

// SAFETY: the pointer is followed only in `open` and under `guarded`, which check the thread.
unsafe impl Send for Borrowed {}
// SAFETY: as above.
unsafe impl Sync for Borrowed {}

impl Borrowed {
    /// # Safety
    /// R must keep `object` alive for as long as the result is used.
    pub unsafe fn new(object: &Robj) -> Self {
        // SAFETY: this only reads the address.
        Self(unsafe { object.get() })
    }

    pub fn sexp(self) -> SEXP {
        self.0
    }

    pub fn open(self) -> Robj {
        assert!(!TOKEN.get().is_null(), "R was called from a worker thread");
        // SAFETY: this is R's thread, and the object is alive by the contract of `new`.
        unsafe { Robj::from_sexp(self.0) }
    }
}

// Carries on with the jump that the last entry point held.
#[extendr]
fn rust_resume_jump() {
    // SAFETY: R calls this straight after an entry point reports a jump, whose target is therefore
    // still on the stack. Neither this frame nor its wrapper's owns anything.
    unsafe { R_ContinueUnwind(TOKEN.get()) }
}

extendr_module! {
    mod host;
    fn rust_resume_jump;
}
