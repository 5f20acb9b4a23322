//! The state of a run, and the work that both engines hand to Rust.

use std::ptr::{self, NonNull};

use ergodic_math::Rng;

use super::memory::{Memory, Place};
use super::{Fault, Interrupt, Replay};
use crate::ir::Source;

/// The work between two polls for an interrupt. One unit is about one arithmetic operation.
pub const POLL_PERIOD: i64 = 1 << 21;

/// The pointers here and in `memory` are set for one call, and valid only during it.
pub struct Machine {
    pub rows: i64,
    /// The work that is left before the next poll. It carries over from call to call.
    pub fuel: i64,
    /// During a replay its pools are empty, so that every draw comes through [`Machine::draw`].
    pub rng: *mut Rng,
    pub replay: Option<NonNull<dyn Replay>>,
    pub memory: Memory,
    /// Why generated code has stopped: a fault, or a panic in a helper.
    #[cfg(feature = "jit")]
    pub stopped: Option<std::thread::Result<Fault>>,
    interrupt: Interrupt,
}

// SAFETY: no pointer is followed between calls, which is when a machine can change threads.
unsafe impl Send for Machine {}

impl Machine {
    pub fn new(interrupt: Interrupt) -> Self {
        Machine {
            rows: 1,
            fuel: POLL_PERIOD,
            rng: ptr::null_mut(),
            replay: None,
            memory: Memory::new(),
            #[cfg(feature = "jit")]
            stopped: None,
            interrupt,
        }
    }

    /// Counts work, and polls for an interrupt when enough has been done.
    #[inline]
    pub fn spend(&mut self, work: i64) -> Result<(), Fault> {
        self.fuel -= work;
        if self.fuel < 0 { self.poll() } else { Ok(()) }
    }

    #[cold]
    pub fn poll(&mut self) -> Result<(), Fault> {
        self.fuel = POLL_PERIOD;
        if (self.interrupt)() { Err(Fault::Interrupted) } else { Ok(()) }
    }

    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        // SAFETY: the call in progress holds the generator's only borrow.
        unsafe { &mut *self.rng }
    }

    #[inline]
    pub fn replayer(&mut self) -> Option<&mut (dyn Replay + 'static)> {
        // SAFETY: as for `rng`.
        self.replay.map(|mut replay| unsafe { replay.as_mut() })
    }

    /// One draw. A standard draw's Bool argument comes as 0 or 1.
    #[inline]
    pub fn draw(&mut self, source: Source, args: &[f64]) -> f64 {
        match (self.replayer(), source) {
            (None, Source::Standard(kind)) => self.rng().standard(kind),
            (None, Source::Distribution(distribution)) => distribution.draw(self.rng(), args),
            (Some(_), Source::Standard(_)) if args == [0.0] => 0.5,
            (Some(replay), Source::Standard(_)) => replay.draw(source, &[]),
            (Some(replay), Source::Distribution(_)) => replay.draw(source, args),
        }
    }

    /// Sizes the scratch slot `to`, and gives it the first `len` elements of `from`.
    pub fn copy(&mut self, to: usize, from: Place, len: usize) -> Result<(), Fault> {
        let source = self.memory.span(from).holding(len);
        let target = self.memory.reserve(to, len, false)?.start;
        // SAFETY: both hold `len` elements. If they are one buffer, it has not moved.
        unsafe { target.copy_from(source, len) };
        self.spend(len as i64)
    }
}

/// A length from the program, where a negative number counts as none.
#[inline]
pub fn length(int: i64) -> usize {
    usize::try_from(int.max(0)).unwrap_or(usize::MAX)
}
