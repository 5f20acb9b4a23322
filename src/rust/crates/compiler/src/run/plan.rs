//! What both engines settle before they run a program: where each buffer lives, and how each
//! loop runs.

use std::sync::{Arc, Mutex};

use ergodic_math::Function;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Fault;
use super::machine::POLL_PERIOD;
use super::memory::{Aligned, GRADIENT_SLOT, INPUT_SLOTS, Memory, OUTPUT_SLOT, Place, Span};
use crate::ir::{Binary, Buf, Loop, Op, Program, Source, Stmt, Storage, Unary, Var, walk};
use crate::kernel::{Kernel, Vectorising};
use crate::optimise::for_each_hot_loop;

/// Longer constants stream from main memory, where alignment is not worth a second copy.
const MAX_ALIGNED_LEN: usize = 1 << 18;
/// Scratch buffers that are never longer than this are allocated once, before the first run.
const MAX_FIXED_LEN: f64 = 16384.0;

/// Aligned copies of constant data by the original's address, shared by one function's programs.
#[derive(Default)]
pub struct Constants(Mutex<FxHashMap<usize, Option<Aligned>>>);

impl Constants {
    /// The span is valid while both `self` and `values` live.
    fn span(&self, values: &Arc<[f64]>) -> Span {
        let mut copies = self.0.lock().expect("no panic while copying");
        let copy = copies.entry(values.as_ptr().addr()).or_insert_with(|| {
            (values.len() <= MAX_ALIGNED_LEN).then(|| Aligned::copy_of(values)).flatten()
        });
        copy.as_ref().map_or_else(|| Span::of(values), Aligned::span)
    }
}

pub struct LoopPlan {
    pub kernel: Option<Box<Kernel>>,
    /// The work to count in each iteration, unless the whole loop is provably short.
    pub charge: Option<i64>,
}

pub struct Plan {
    /// For each buffer that the program uses.
    places: Vec<Option<Place>>,
    /// For each slot, the most that the program ever asks it to hold.
    longest: Vec<f64>,
    /// By the loop's index.
    loops: FxHashMap<Var, LoopPlan>,
}

impl Plan {
    /// The plan is valid while both `program` and `constants` live.
    pub fn new(
        program: &Program,
        inputs: usize,
        constants: &Constants,
        vectorising: Vectorising,
    ) -> Self {
        let mut plan = Plan {
            places: vec![None; program.bufs.len()],
            longest: vec![0.0; INPUT_SLOTS + inputs],
            loops: FxHashMap::default(),
        };
        plan.place_buffers(&program.body, program, inputs, constants);
        let mut hot = FxHashSet::default();
        for_each_hot_loop(program, &mut |repeat, _| _ = hot.insert(repeat.index));
        plan.plan_loops(&program.body, program, vectorising, &hot);
        plan
    }

    pub fn place(&self, buf: Buf) -> Place {
        self.places[buf.0 as usize].expect("a buffer that the program uses")
    }

    /// The slot of a buffer that is written.
    pub fn slot(&self, buf: Buf) -> usize {
        match self.place(buf) {
            Place::Slot(slot) => slot,
            Place::Constant(_) => panic!("a write to the constant {buf:?}"),
        }
    }

    /// Whether the slot never moves during a run, since [`Plan::prepare`] made it long enough.
    pub fn is_fixed(&self, slot: usize) -> bool {
        self.longest[slot] <= MAX_FIXED_LEN
    }

    pub fn of_loop(&self, repeat: &Loop) -> &LoopPlan {
        &self.loops[&repeat.index]
    }

    /// Readies an instance's memory, once, before the program first runs there.
    pub fn prepare(&self, memory: &mut Memory) -> Result<(), Fault> {
        memory.ensure_slots(self.longest.len());
        for slot in (0..self.longest.len()).filter(|&slot| self.is_fixed(slot)) {
            memory.reserve(slot, self.longest[slot] as usize, false)?;
        }
        Ok(())
    }

    fn place_buffers(&mut self, body: &[Stmt], program: &Program, inputs: usize, data: &Constants) {
        walk(body, &mut |stmt| {
            for buf in stmt.reads(program).into_iter().chain(stmt.writes()) {
                self.places[buf.at()].get_or_insert_with(|| match program.buf(buf).storage {
                    Storage::Constant(ref values) => Place::Constant(data.span(values)),
                    Storage::Output => Place::Slot(OUTPUT_SLOT),
                    Storage::Gradient => Place::Slot(GRADIENT_SLOT),
                    Storage::Input(number) => {
                        assert!(number < inputs, "input {number} of {inputs}");
                        Place::Slot(INPUT_SLOTS + number)
                    }
                    Storage::Scratch => {
                        self.longest.push(0.0);
                        Place::Slot(self.longest.len() - 1)
                    }
                });
            }
            if let Some((buf, len)) = stmt.sizes() {
                assert!(matches!(program.buf(buf).storage, Storage::Scratch), "sizing {buf:?}");
                let slot = self.slot(buf);
                self.longest[slot] = self.longest[slot].max(program.facts(len).hi);
            }
        });
    }

    /// Gives the most work that the block does without counting it.
    fn plan_loops(
        &mut self,
        block: &[Stmt],
        program: &Program,
        vectorising: Vectorising,
        hot: &FxHashSet<Var>,
    ) -> i64 {
        let mut total = 0;
        for stmt in block {
            let nested: i64 = stmt
                .blocks()
                .map(|nested| self.plan_loops(nested, program, vectorising, hot))
                .sum();
            total += match stmt {
                Stmt::Loop(repeat) => {
                    let iteration = nested + 2;
                    let whole = iteration as f64 * program.facts(repeat.count).hi.max(0.0);
                    let is_short = whole <= POLL_PERIOD as f64;
                    let charge = (!is_short).then_some(iteration);
                    let (place, is_hot) = (|buf| self.place(buf), hot.contains(&repeat.index));
                    let kernel =
                        Kernel::of(repeat, program, &place, vectorising, is_hot).map(Box::new);
                    self.loops.insert(repeat.index, LoopPlan { kernel, charge });
                    if is_short { whole as i64 } else { 1 }
                }
                _ => nested + work(stmt, program),
            };
        }
        total
    }
}

/// Roughly what a statement costs in scalar code, apart from those nested in it.
pub fn work(stmt: &Stmt, program: &Program) -> i64 {
    use Function::{Exp, Log, Log1p, Logistic, Softplus};
    match *stmt {
        Stmt::Let(var) => match program.op(var) {
            Op::Call(Exp | Log | Log1p | Logistic | Softplus, _) => 25,
            Op::Call(..) | Op::Partial(..) => 100,
            Op::Unary(Unary::Sqrt, _) | Op::Binary(Binary::Div | Binary::Rem, ..) => 6,
            _ => 1,
        },
        Stmt::Draw { source: Source::Standard(_), .. } => 8,
        Stmt::Draw { .. } => 100,
        _ => 1,
    }
}
