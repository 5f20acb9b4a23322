//! Where buffers live: the caller's slices, constant data, and scratch space under a cap.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;

use super::Fault;

/// The most bytes of scratch space that one instance may hold.
pub const MEMORY_LIMIT: u64 = 8 << 30;

/// Doubles in a cache line, and in the widest vector.
pub const LANES: usize = 8;

/// Zeroed doubles that start on a cache line and fill their last one.
pub struct Aligned {
    allocation: NonNull<u8>,
    len: usize,
}

// SAFETY: it owns its allocation, as a `Box<[f64]>` does.
unsafe impl Send for Aligned {}
// SAFETY: as above.
unsafe impl Sync for Aligned {}

impl Aligned {
    pub fn zeroed(len: usize) -> Option<Self> {
        let len = len.checked_next_multiple_of(LANES)?;
        // SAFETY: the layout is never empty.
        let allocation = NonNull::new(unsafe { alloc_zeroed(Self::layout(len)?) })?;
        Some(Aligned { allocation, len })
    }

    /// We align by hand: the allocator hands out untouched pages only at its own alignment.
    fn layout(len: usize) -> Option<Layout> {
        Layout::array::<f64>(len.checked_add(LANES)?).ok()
    }

    pub fn copy_of(values: &[f64]) -> Option<Self> {
        let copy = Self::zeroed(values.len())?;
        // SAFETY: the new allocation is at least as long.
        unsafe { copy.span().start.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Some(copy)
    }

    pub fn span(&self) -> Span {
        let base = self.allocation.as_ptr();
        let padding = base.addr().wrapping_neg() % (LANES * size_of::<f64>());
        Span { start: base.wrapping_add(padding).cast(), capacity: self.len }
    }
}

impl Drop for Aligned {
    fn drop(&mut self) {
        let layout = Self::layout(self.len).expect("the layout that it was made with");
        // SAFETY: `zeroed` made this allocation with this layout.
        unsafe { dealloc(self.allocation.as_ptr(), layout) };
    }
}

/// Initialised doubles that something else owns. Generated code reads this layout.
#[derive(Clone, Copy, PartialEq, Debug)]
#[repr(C)]
pub struct Span {
    pub start: *mut f64,
    pub capacity: usize,
}

// SAFETY: it is only an address. Spans that threads share are of constants, which are only read.
unsafe impl Send for Span {}
// SAFETY: as above.
unsafe impl Sync for Span {}

impl Span {
    const EMPTY: Span = Span { start: NonNull::dangling().as_ptr(), capacity: 0 };

    /// A span that must only be read.
    #[inline]
    pub fn of(values: &[f64]) -> Span {
        Span { start: values.as_ptr().cast_mut(), capacity: values.len() }
    }

    #[inline]
    pub fn of_mut(values: &mut [f64]) -> Span {
        Span { start: values.as_mut_ptr(), capacity: values.len() }
    }

    /// The address of the first element, once it is sure that there are `len`.
    #[inline]
    pub fn holding(self, len: usize) -> *mut f64 {
        assert!(len <= self.capacity, "{len} elements of a buffer of {}", self.capacity);
        self.start
    }
}

/// Where a buffer is found.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Place {
    Constant(Span),
    /// An entry of [`Memory::slots`].
    Slot(usize),
}

pub const OUTPUT_SLOT: usize = 0;
pub const GRADIENT_SLOT: usize = 1;
/// Working space for a kernel or a routine, while it runs.
pub const WORK_SLOT: usize = 2;
/// The inputs start here, and scratch buffers follow them.
pub const INPUT_SLOTS: usize = 3;

/// The buffers of one instance. Its programs run one at a time, so they share the scratch slots.
pub struct Memory {
    pub slots: Vec<Span>,
    owners: Vec<Option<Aligned>>,
    /// How many more doubles may be allocated.
    allowance: usize,
}

impl Memory {
    pub fn new() -> Self {
        let allowance = usize::try_from(MEMORY_LIMIT / 8).unwrap_or(usize::MAX);
        Memory { slots: Vec::new(), owners: Vec::new(), allowance }
    }

    pub fn ensure_slots(&mut self, count: usize) {
        let count = count.max(self.slots.len());
        self.slots.resize(count, Span::EMPTY);
        self.owners.resize_with(count, || None);
    }

    #[inline]
    pub fn span(&self, place: Place) -> Span {
        match place {
            Place::Constant(span) => span,
            Place::Slot(slot) => self.slots[slot],
        }
    }

    /// Makes room for `len` elements in a scratch slot. Capacities never shrink.
    #[inline]
    pub fn reserve(&mut self, slot: usize, len: usize, keep: bool) -> Result<Span, Fault> {
        if len > self.slots[slot].capacity {
            self.enlarge(slot, len, keep)?;
        }
        Ok(self.slots[slot])
    }

    #[cold]
    fn enlarge(&mut self, slot: usize, len: usize, keep: bool) -> Result<(), Fault> {
        let old = self.slots[slot];
        let available = (self.allowance + old.capacity) / LANES * LANES;
        if len > available {
            return Err(Fault::OutOfMemory);
        }
        // Doubling keeps growth linear, and leaves other buffers half of what remains.
        let generous = (2 * old.capacity).min(len + (available - len) / 2).max(len);
        let owner = Aligned::zeroed(generous).ok_or(Fault::OutOfMemory)?;
        let new = owner.span();
        if keep {
            // SAFETY: the old allocation is still alive, and the new one is longer.
            unsafe { new.start.copy_from_nonoverlapping(old.start, old.capacity) };
        }
        self.allowance = self.allowance + old.capacity - new.capacity;
        (self.slots[slot], self.owners[slot]) = (new, Some(owner));
        Ok(())
    }
}
