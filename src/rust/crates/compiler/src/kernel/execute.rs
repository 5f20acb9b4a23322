//! Runs a kernel's steps on each block in turn.

use std::slice;

use ergodic_math::random::BINOMIAL_BATCH;
use ergodic_math::{Distribution, Function, simd};

use super::lanes::{self, COUNTING, Output, Stream, Vector};
use super::transfer::Window;
use super::{Action, Id, Kernel, Sink, Slice, Step, Uniform};
use crate::ir::{Binary, Compare, Site, Source, Unary, is_na};
use crate::run::Fault;
use crate::run::machine::Machine;
use crate::run::memory::{LANES, WORK_SLOT};

/// Fewer binomial draws than this are quicker one by one.
const FEWEST_IN_BULK: usize = 16;

/// Runs `body` with `name` as a constant that equals `value`, so that each case gets its own loop.
macro_rules! specialise {
    ($name:ident: $ty:ident = $value:expr, [$($case:ident)*], $body:expr) => {
        match $value {
            $($ty::$case => {
                const $name: $ty = $ty::$case;
                $body
            })*
            #[allow(unreachable_patterns, reason = "some uses list every case")]
            other => unreachable!("{other:?} in a kernel"),
        }
    };
}

/// As `specialise`, for a number of products.
macro_rules! by_count {
    ($name:ident = $value:expr, [$($case:literal)*], $body:expr) => {
        match $value {
            $($case => {
                const $name: usize = $case;
                $body
            })*
            other => unreachable!("{other} products in a step"),
        }
    };
}

/// One run of a kernel. Its registers are in the machine's working space.
struct Run<'a> {
    kernel: &'a Kernel,
    machine: &'a mut Machine,
    inputs: &'a mut [f64],
    /// Where each register's contents are now.
    streams: &'a mut [Stream],
    totals: &'a mut [Vector],
    /// The memory of the first register that is not uniform. The others' follows.
    homes: *mut f64,
    /// The block's first iteration.
    from: usize,
    /// The block's length, which a failed check cuts to the elements before it.
    len: usize,
    /// The failure at the earliest element so far.
    fault: Option<Fault>,
}

impl Kernel {
    /// Runs `count` iterations. `inputs` holds the values of [`Kernel::inputs`], and afterwards
    /// starts with the carries' last values.
    pub fn run(
        &self,
        machine: &mut Machine,
        count: usize,
        inputs: &mut [f64],
    ) -> Result<(), Fault> {
        simd::dispatch(
            #[inline(always)]
            move || Run::new(self, machine, inputs)?.blocks(count),
        )
    }

    /// The spare vector keeps registers from sharing the cache's sets.
    fn spacing(&self) -> usize {
        self.block_len + LANES
    }
}

impl<'a> Run<'a> {
    #[inline(always)]
    fn new(
        kernel: &'a Kernel,
        machine: &'a mut Machine,
        inputs: &'a mut [f64],
    ) -> Result<Self, Fault> {
        let (scalars, totals) = (kernel.scalars.len(), kernel.totals.len());
        let registers = scalars + kernel.vectors;
        let homes = (scalars + totals) * LANES;
        let table = homes + kernel.vectors * kernel.spacing();
        let len = table + registers * size_of::<Stream>().div_ceil(size_of::<f64>());
        let work = machine.memory.reserve(WORK_SLOT, len, false)?.start;
        // SAFETY: these are separate parts of the working space, which nothing else uses now.
        let (vectors, homes, streams) = unsafe {
            (
                slice::from_raw_parts_mut(work.cast::<Vector>(), scalars + totals),
                work.add(homes),
                slice::from_raw_parts_mut(work.add(table).cast::<Stream>(), registers),
            )
        };
        let (uniforms, totals) = vectors.split_at_mut(scalars);
        for ((vector, stream), uniform) in
            uniforms.iter_mut().zip(&mut *streams).zip(&kernel.scalars)
        {
            *vector = [match *uniform {
                Uniform::Bits(bits) => f64::from_bits(bits),
                Uniform::Input(input) => inputs[input],
            }; LANES];
            // SAFETY: the vector is not written again.
            *stream = unsafe { Stream::new(vector.as_ptr(), true) };
        }
        // SAFETY: as in `point`. A skipped step's register is still read, and then ignored.
        streams[scalars..].fill(unsafe { Stream::new(homes, false) });
        for (vector, total) in totals.iter_mut().zip(&kernel.totals) {
            *vector = [total.op.identity(); LANES];
        }
        Ok(Run { kernel, machine, inputs, streams, totals, homes, from: 0, len: 0, fault: None })
    }

    #[inline(always)]
    fn blocks(mut self, count: usize) -> Result<(), Fault> {
        let kernel = self.kernel;
        let draws = |step: &Step| matches!(step.action, Action::Draw(_));
        let is_serial = self.machine.replay.is_some() && kernel.steps.iter().any(draws);
        while self.from < count {
            self.len = (count - self.from).min(if is_serial { 1 } else { kernel.block_len });
            let mut at = 0;
            while let Some(step) = kernel.steps.get(at) {
                at = at.saturating_add(self.step(step)).saturating_add(1);
            }
            if let Some(fault) = self.fault {
                return Err(fault);
            }
            self.machine.spend(self.len as i64 * kernel.work)?;
            self.from += self.len;
        }
        for (&vector, total) in self.totals.iter().zip(&kernel.totals) {
            let sink = match total.sink {
                Sink::Carry(carry) => Some(&raw mut self.inputs[carry]),
                Sink::Element(place, ref at) => {
                    self.machine.memory.span(place).get(at.value(self.inputs))
                }
            };
            // SAFETY: it is an input, or an element in range.
            let Some(sink) = sink.map(|sink| unsafe { &mut *sink }) else { continue };
            *sink = match total.op {
                Binary::Sub => *sink - lanes::across(vector, |a, b| a + b),
                op => specialise!(OP: Binary = op, [Add Mul Max Min], {
                    OP.on_floats(*sink, lanes::across(vector, |a, b| OP.on_floats(a, b)))
                }),
            };
        }
        Ok(())
    }

    #[inline(always)]
    fn window(&self, slice: &Slice) -> Window {
        Window::new(slice, self.from, &self.machine.memory, self.inputs)
    }

    /// The streams of `N` arguments, of which there is one at every `stride` from the first.
    #[inline(always)]
    fn every<const N: usize>(&self, stride: usize, args: &[Id]) -> [Stream; N] {
        let mut streams = [self.streams[args[0]]; N];
        for k in 1..N {
            streams[k] = self.streams[args[k * stride]];
        }
        streams
    }

    #[inline(always)]
    fn args<const N: usize>(&self, step: &Step) -> [Stream; N] {
        self.every(1, &step.args)
    }

    /// Where the step's result should go.
    #[inline(always)]
    fn output(&self, step: &Step) -> Output {
        let target = match &step.target {
            // Steps write whole vectors, which must not run on into other elements.
            Some(slice) if self.len.is_multiple_of(LANES) => self.window(slice).dense(self.len),
            _ => None,
        };
        target.map_or(self.home(step), |start| Output { start, len: self.len })
    }

    /// The memory of the step's own register.
    #[inline(always)]
    fn home(&self, step: &Step) -> Output {
        let home = (step.out - self.kernel.scalars.len()) * self.kernel.spacing();
        Output { start: self.homes.wrapping_add(home), len: self.len }
    }

    #[inline(always)]
    fn point(&mut self, register: Id, start: *const f64) {
        // SAFETY: it is a home, or a window that was tested for this block. No later block is
        // longer, and no buffer moves during a kernel.
        self.streams[register] = unsafe { Stream::new(start, false) };
    }

    /// Gives the number of steps to skip.
    #[inline(always)]
    fn step(&mut self, step: &Step) -> usize {
        let len = self.len;
        match step.action {
            Action::Read(ref slice) => {
                let start = self.window(slice).read(self.home(step));
                self.point(step.out, start)
            }
            Action::Accumulate(ref slice, None) => {
                self.window(slice).accumulate(self.args(step), len, |[a]| a)
            }
            Action::Accumulate(ref slice, Some(op)) => specialise!(OP: Binary = op, [Mul Scale], {
                self.window(slice).accumulate(self.args(step), len, |[a, b]| OP.on_floats(a, b))
            }),
            Action::Write { ref slice, .. } => {
                self.window(slice).write(self.streams[step.args[0]], len)
            }
            Action::Scatter { ref slice, adds } => {
                self.window(slice).scatter(self.args(step), len, adds)
            }
            Action::AddBy(ref slice, ref pattern) => {
                let rows = self.from..self.from + len;
                pattern.add(self.window(slice), rows, self.streams[step.args[0]])
            }
            Action::Skip(steps) => return if self.count_true(step) == 0.0 { steps } else { 0 },
            Action::Check(site) => {
                if self.count_true(step) != len as f64 {
                    return self.fail(site, step);
                }
            }
            Action::Reduce(op, total) => {
                let terms = (self.args(step), len);
                specialise!(OP: Binary = op, [Add Mul Max Min], {
                    let fold = |a, b| OP.on_floats(a, b);
                    lanes::fold(&mut self.totals[total], terms, OP.identity(), fold, |[x]| x);
                });
            }
            Action::Dots(op, ref totals) => specialise!(OP: Binary = op, [Mul Scale], {
                let times = |a, b| OP.on_floats(a, b);
                match totals[..] {
                    [total] => self.sum(total, self.args(step), |[a, b]| times(a, b)),
                    _ => by_count!(N = totals.len(), [2 3 4 5 6 7 8], {
                        self.dots::<N>(totals, step, times)
                    }),
                }
            }),
            _ => {
                let out = self.output(step);
                self.compute(step, out);
                self.point(step.out, out.start);
            }
        }
        0
    }

    #[inline(always)]
    fn compute(&mut self, step: &Step, out: Output) {
        match step.action {
            Action::Index => {
                out.fill(|at| lanes::add([(self.from + at) as i64 as f64; LANES], COUNTING));
            }
            Action::Gather(ref slice) => self.window(slice).gather(self.streams[step.args[0]], out),
            Action::GatherBy(ref slice, ref pattern) => {
                pattern.gather(self.window(slice), self.from, out)
            }
            Action::Unary(op) => unary(op, self.args(step), out),
            Action::Binary(op) => specialise!(OP: Binary = op, [Add Sub Mul Div Scale Max Min], {
                out.map(self.args(step), |[a, b]| OP.on_floats(a, b));
            }),
            Action::Fused { inner, outer, swapped } => {
                let args = self.args(step);
                specialise!(INNER: Binary = inner, [Add Sub Mul Scale], if swapped {
                    specialise!(OUTER: Binary = outer, [Sub Scale], {
                        out.map(args, |[a, b, c]| OUTER.on_floats(c, INNER.on_floats(a, b)));
                    });
                } else {
                    specialise!(OUTER: Binary = outer, [Add Sub Mul Scale Div], {
                        out.map(args, |[a, b, c]| OUTER.on_floats(INNER.on_floats(a, b), c));
                    });
                });
            }
            Action::Combine => {
                by_count!(N = step.args.len() / 2, [1 2 3 4 5 6 7 8], self.combine::<N>(step, out))
            }
            Action::Select(op) => specialise!(OP: Compare = op, [Eq Ne Lt Le Unordered], {
                out.map(self.args(step), |[x, y, a, b]| if OP.holds(x, y) { a } else { b });
            }),
            Action::Call(function) => self.call(function, step, out),
            Action::Partial(function, k) => self.partial(function, k, step, out),
            Action::Draw(source) => self.draw(source, step, out),
            _ => unreachable!("a step with no result"),
        }
    }

    #[inline(always)]
    fn combine<const N: usize>(&self, step: &Step, out: Output) {
        let (streams, mut factors) = (self.every::<N>(2, &step.args[2..]), [0.0; N]);
        for k in 0..N {
            factors[k] = streams[k].lane(0);
        }
        out.combine(self.streams[step.args[0]], self.every(2, &step.args[1..]), factors);
    }

    #[inline(always)]
    fn sum(&mut self, total: usize, factors: [Stream; 2], term: impl Fn([f64; 2]) -> f64) {
        lanes::fold(&mut self.totals[total], (factors, self.len), 0.0, |a, b| a + b, term);
    }

    #[inline(always)]
    fn dots<const N: usize>(
        &mut self,
        totals: &[usize],
        step: &Step,
        times: impl Fn(f64, f64) -> f64,
    ) {
        let (shared, others) = (self.streams[step.args[0]], self.every::<N>(1, &step.args[1..]));
        let sums = lanes::dots(shared, others, self.len, times);
        for k in 0..N {
            self.totals[totals[k]] = lanes::add(self.totals[totals[k]], sums[k]);
        }
    }

    /// At how many elements the step's first argument holds.
    #[inline(always)]
    fn count_true(&self, step: &Step) -> f64 {
        let ([test], mut counts) = (self.args(step), [0.0; LANES]);
        if test.is_uniform() {
            return test.lane(0) * self.len as f64;
        }
        lanes::fold(&mut counts, ([test], self.len), 0.0, |a, b| a + b, |[x]| x);
        // Seeing the sum across lanes, the compiler would use narrow vectors in the loop too.
        lanes::across(*std::hint::black_box(&counts), |a, b| a + b)
    }

    /// Records a failed check, and goes on with the elements before it: a later check may fail
    /// at one of those, which the scalar loop would have met first. Gives the steps to skip.
    #[cold]
    fn fail(&mut self, site: Site, step: &Step) -> usize {
        let ok = self.streams[step.args[0]];
        self.len = (0..self.len).find(|&at| ok.lane(at) == 0.0).expect("a failed element");
        let values = step.args[1..].iter().map(|&arg| self.streams[arg].lane(self.len)).collect();
        self.fault = Some(Fault::Raised { site: site.0 as usize, values });
        if self.len == 0 { usize::MAX } else { 0 }
    }

    #[inline(never)]
    fn call(&self, function: Function, step: &Step, out: Output) {
        let mut args: [&[f64]; 4] = [&[]; 4];
        for (slot, &arg) in args.iter_mut().zip(&step.args) {
            let stream = self.streams[arg];
            let len = if stream.is_uniform() { 1 } else { out.len };
            // SAFETY: a stream holds that many elements, and a call never works in place.
            *slot = unsafe { slice::from_raw_parts(stream.start, len) };
        }
        // SAFETY: as above.
        function.map(unsafe { slice::from_raw_parts_mut(out.start, out.len) }, &args);
    }

    /// One element of each of up to four arguments.
    fn elements(&self, args: &[Id], at: usize) -> [f64; 4] {
        std::array::from_fn(|k| args.get(k).map_or(0.0, |&arg| self.streams[arg].lane(at)))
    }

    #[inline(never)]
    fn partial(&self, function: Function, k: u8, step: &Step, out: Output) {
        out.each(|at| function.partial(k.into(), &self.elements(&step.args, at)));
    }

    #[inline(never)]
    fn draw(&mut self, source: Source, step: &Step, out: Output) {
        if let (Source::Standard(kind), None) = (source, self.machine.replay) {
            // SAFETY: the output has room, and no argument is read while this lives.
            let out = unsafe { slice::from_raw_parts_mut(out.start, out.len) };
            return self.machine.rng().fill(kind, out);
        }
        let (mask, args) = (self.streams[step.args[0]], &step.args[1..]);
        let is_bulk = self.machine.replay.is_none() && out.len >= FEWEST_IN_BULK;
        if is_bulk && matches!(source, Source::Distribution(Distribution::Binomial)) {
            return self.binomials([mask, self.streams[args[0]], self.streams[args[1]]], out);
        }
        out.each(|at| {
            let values = self.elements(args, at);
            if mask.lane(at) == 0.0 {
                0.0
            } else {
                self.machine.draw(source, &values[..args.len()])
            }
        });
    }

    fn binomials(&mut self, [mask, size, prob]: [Stream; 3], out: Output) {
        let [mut sizes, mut probs] = [[0.0; BINOMIAL_BATCH]; 2];
        for start in (0..out.len).step_by(BINOMIAL_BATCH) {
            let len = (out.len - start).min(BINOMIAL_BATCH);
            for ((own_size, own_prob), at) in sizes[..len].iter_mut().zip(&mut probs).zip(start..) {
                let is_off = mask.lane(at) == 0.0;
                (*own_size, *own_prob) =
                    if is_off { (0.0, 0.0) } else { (size.lane(at), prob.lane(at)) };
            }
            // SAFETY: the output has room, and no argument is read while this lives.
            let out = unsafe { slice::from_raw_parts_mut(out.start.add(start), len) };
            self.machine.rng().binomials(&sizes[..len], &probs[..len], out);
        }
    }
}

#[inline(always)]
fn unary(op: Unary, arg: [Stream; 1], out: Output) {
    match op {
        Unary::Abs => out.map(arg, |[x]| x.abs()),
        Unary::Sqrt => out.map(arg, |[x]| x.sqrt()),
        Unary::Floor => out.map(arg, |[x]| x.floor()),
        Unary::Ceil => out.map(arg, |[x]| x.ceil()),
        Unary::Trunc => out.map(arg, |[x]| x.trunc()),
        Unary::Round => out.map(arg, |[x]| x.round_ties_even()),
        Unary::Detach => out.map(arg, |[x]| x),
        Unary::IsNa => out.map(arg, |[x]| f64::from(is_na(x))),
        Unary::Neg | Unary::ToInt | Unary::ToFloat | Unary::Not | Unary::Rare => {
            unreachable!("{op:?} in a kernel")
        }
    }
}
