//! The loops inside a kernel's steps. They work on whole vectors, which the compiler turns into
//! SIMD instructions once it has inlined them under `simd::dispatch`.

use crate::run::memory::LANES;

pub type Vector = [f64; LANES];

/// A register's contents: a block, or one vector that stands for every part of a block.
///
/// A stream can be read up to the end of the vector that holds the block's last element. Those
/// further lanes hold any values.
#[derive(Clone, Copy)]
pub struct Stream {
    pub start: *const f64,
    /// Takes an element's number to its position.
    mask: usize,
}

impl Stream {
    /// # Safety
    /// The memory must be as the type describes for as long as the stream is used.
    #[inline(always)]
    pub unsafe fn new(start: *const f64, is_uniform: bool) -> Self {
        Stream { start, mask: if is_uniform { 0 } else { usize::MAX } }
    }

    #[inline(always)]
    pub fn is_uniform(self) -> bool {
        self.mask == 0
    }

    /// The same stream, which is not uniform. Saying so spares a loop the mask.
    #[inline(always)]
    fn varying(self) -> Self {
        debug_assert!(!self.is_uniform());
        Stream { mask: usize::MAX, ..self }
    }

    /// `at` is below the block's length.
    #[inline(always)]
    pub fn lane(self, at: usize) -> f64 {
        // SAFETY: see the type.
        unsafe { *self.start.add(at & self.mask) }
    }

    /// `at` is a multiple of `LANES` below the block's length.
    #[inline(always)]
    fn vector(self, at: usize) -> Vector {
        // SAFETY: see the type.
        unsafe { self.start.add(at & self.mask).cast::<Vector>().read() }
    }
}

/// Where a step's result goes. It has room for whole vectors, and may be where an argument is.
#[derive(Clone, Copy)]
pub struct Output {
    pub start: *mut f64,
    pub len: usize,
}

impl Output {
    /// Fills it from the streams, a vector at a time.
    #[inline(always)]
    pub fn map<const N: usize>(self, streams: [Stream; N], f: impl Fn([f64; N]) -> f64) {
        self.fill(
            #[inline(always)]
            |at| {
                zip(
                    [0.0; LANES],
                    &load(streams, at),
                    #[inline(always)]
                    |_, x| f(x),
                )
            },
        );
    }

    /// Fills it with what `vector` gives for each vector's first element.
    #[inline(always)]
    pub fn fill(self, vector: impl Fn(usize) -> Vector) {
        let mut at = 0;
        while at < self.len {
            // SAFETY: see the type.
            unsafe { self.start.add(at).cast::<Vector>().write(vector(at)) };
            at += LANES;
        }
    }

    /// Fills it an element at a time.
    #[inline(always)]
    pub fn each(self, mut element: impl FnMut(usize) -> f64) {
        for at in 0..self.len {
            // SAFETY: see the type.
            unsafe { self.start.add(at).write(element(at)) };
        }
    }

    /// `first + terms[0] factors[0] + ...`, added in that order. No term is uniform.
    #[inline(always)]
    pub fn combine<const N: usize>(self, first: Stream, terms: [Stream; N], factors: [f64; N]) {
        self.map_with(
            first,
            all_varying(terms),
            #[inline(always)]
            |mut sum, x| {
                for k in 0..N {
                    sum += x[k] * factors[k];
                }
                sum
            },
        );
    }

    /// Fills it with `f` of each element of `first`, and that element of the `rest`.
    #[inline(always)]
    pub fn map_with<const N: usize>(
        self,
        first: Stream,
        rest: [Stream; N],
        f: impl Fn(f64, [f64; N]) -> f64,
    ) {
        self.fill(
            #[inline(always)]
            |at| zip(first.vector(at), &load(rest, at), &f),
        );
    }
}

#[inline(always)]
fn all_varying<const N: usize>(mut streams: [Stream; N]) -> [Stream; N] {
    streams.iter_mut().for_each(|stream| *stream = stream.varying());
    streams
}

#[inline(always)]
fn load<const N: usize>(streams: [Stream; N], at: usize) -> [Vector; N] {
    let mut vectors = [[0.0; LANES]; N];
    for k in 0..N {
        vectors[k] = streams[k].vector(at);
    }
    vectors
}

/// Applies `f` to each lane of `first`, with that lane of the others.
#[inline(always)]
fn zip<const N: usize>(
    mut first: Vector,
    others: &[Vector; N],
    f: impl Fn(f64, [f64; N]) -> f64,
) -> Vector {
    for (lane, value) in first.iter_mut().enumerate() {
        let mut x = [0.0; N];
        for k in 0..N {
            x[k] = others[k][lane];
        }
        *value = f(*value, x);
    }
    first
}

/// The numbers of a vector's lanes.
pub const COUNTING: Vector = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];

/// `new` in the first `len` lanes, and `old` in the rest.
#[inline(always)]
fn first_lanes(len: usize, new: Vector, old: Vector) -> Vector {
    let len = len as f64;
    zip(
        new,
        &[old, COUNTING],
        #[inline(always)]
        |new, [old, lane]| if lane < len { new } else { old },
    )
}

/// Folds `term` of each of `len` elements into `total`, lane by lane.
#[inline(always)]
pub fn fold<const N: usize>(
    total: &mut Vector,
    (streams, len): ([Stream; N], usize),
    identity: f64,
    op: impl Fn(f64, f64) -> f64,
    term: impl Fn([f64; N]) -> f64,
) {
    /// Enough separate accumulators to hide an operation's latency.
    const WAYS: usize = 4;
    let step = |sum, x| op(sum, term(x));
    let (mut sums, mut at) = ([[identity; LANES]; WAYS], 0);
    while at + WAYS * LANES <= len {
        for sum in &mut sums {
            *sum = zip(*sum, &load(streams, at), step);
            at += LANES;
        }
    }
    let mut sum = *total;
    if at > 0 {
        let merge = |a, [b]: [f64; 1]| op(a, b);
        // Passing through memory shows the compiler which lanes make a vector.
        let [a, b, c, d] = std::hint::black_box(sums);
        sum = zip(zip(zip(sum, &[a], merge), &[b], merge), &[zip(c, &[d], merge)], merge);
    }
    while at + LANES <= len {
        sum = zip(sum, &load(streams, at), step);
        at += LANES;
    }
    if at < len {
        sum = first_lanes(len - at, zip(sum, &load(streams, at), step), sum);
    }
    *total = sum;
}

/// The products of `shared` with each of the others, summed lane by lane. None is uniform.
#[inline(always)]
pub fn dots<const N: usize>(
    shared: Stream,
    others: [Stream; N],
    len: usize,
    times: impl Fn(f64, f64) -> f64,
) -> [Vector; N] {
    let (shared, others) = (shared.varying(), all_varying(others));
    let step = |sum, [x, y]: [f64; 2]| sum + times(x, y);
    let (mut sums, mut at) = ([[0.0; LANES]; N], 0);
    while at + LANES <= len {
        let x = shared.vector(at);
        for k in 0..N {
            sums[k] = zip(sums[k], &[x, others[k].vector(at)], step);
        }
        at += LANES;
    }
    if at < len {
        for k in 0..N {
            let whole = zip(sums[k], &[shared.vector(at), others[k].vector(at)], step);
            sums[k] = first_lanes(len - at, whole, sums[k]);
        }
    }
    sums
}

#[inline(always)]
pub fn add(a: Vector, b: Vector) -> Vector {
    zip(a, &[b], |a, [b]| a + b)
}

/// Folds a vector's lanes into one number.
#[inline(always)]
pub fn across([a, b, c, d, e, f, g, h]: Vector, op: impl Fn(f64, f64) -> f64) -> f64 {
    op(op(op(a, e), op(c, g)), op(op(b, f), op(d, h)))
}

/// Ends the body of a loop that is short, or is over vectors already. Without it, the compiler
/// would make vectors of whole iterations, by slow gathers and scatters.
#[inline(always)]
pub fn as_written() {
    std::hint::black_box(());
}
