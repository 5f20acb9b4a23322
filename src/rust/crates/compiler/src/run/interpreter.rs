//! Runs a program by walking it. Unlike generated code, it checks every index, and panics on one
//! that the front end should have guarded.

use std::slice;
use std::sync::Arc;

use ergodic_math::Rng;

use super::machine::{Machine, length};
use super::memory::Place;
use super::plan::{Constants, Plan};
use super::{Fault, Interrupt};
use crate::ir::{Block, Buf, Loop, Op, Program, Routine, Scalar, Stmt, Storage, Var};
use crate::kernel::{Kernel, Vectorising};

/// The values of one program's variables, kept between calls.
pub struct Frame {
    values: Vec<Scalar>,
    /// How many elements of each buffer may be used, which may be fewer than it has room for.
    lengths: Vec<usize>,
    rows: Vec<Var>,
    /// Holds values that change all at once, such as a loop's carries.
    staged: Vec<Scalar>,
    kernel_inputs: Vec<f64>,
}

impl Frame {
    pub fn new(program: &Program) -> Self {
        let values = program.vars.iter().map(|def| match def.op {
            Op::Const(scalar) => scalar,
            _ => Scalar::zero(def.ty),
        });
        let lengths = program.bufs.iter().map(|def| match &def.storage {
            Storage::Constant(values) => values.len(),
            Storage::Scratch => 0,
            Storage::Input(_) | Storage::Output | Storage::Gradient => usize::MAX,
        });
        let vars = (0..program.vars.len() as u32).map(Var);
        Frame {
            values: values.collect(),
            lengths: lengths.collect(),
            rows: vars.filter(|&var| program.op(var) == Op::Rows).collect(),
            staged: Vec::new(),
            kernel_inputs: Vec::new(),
        }
    }

    pub fn run(&mut self, program: &Program, plan: &Plan, on: &mut Machine) -> Result<(), Fault> {
        for var in &self.rows {
            self.values[var.at()] = Scalar::Int(on.rows);
        }
        Interpreter { program, plan, machine: on, frame: self }.block(&program.body)
    }
}

struct Interpreter<'a> {
    program: &'a Program,
    plan: &'a Plan,
    machine: &'a mut Machine,
    frame: &'a mut Frame,
}

impl Interpreter<'_> {
    #[inline]
    fn get(&self, var: Var) -> Scalar {
        self.frame.values[var.at()]
    }

    #[inline]
    fn set(&mut self, var: Var, value: Scalar) {
        self.frame.values[var.at()] = value;
    }

    fn float(&self, var: Var) -> f64 {
        self.get(var).to_f64()
    }

    fn int(&self, var: Var) -> i64 {
        match self.get(var) {
            Scalar::Int(value) => value,
            other => panic!("{var:?} is {other:?}, not an Int"),
        }
    }

    fn holds(&self, var: Var) -> bool {
        self.get(var) == Scalar::Bool(true)
    }

    /// How many elements of the buffer may be used.
    fn len(&self, buf: Buf) -> usize {
        self.frame.lengths[buf.at()].min(self.machine.memory.span(self.plan.place(buf)).capacity)
    }

    #[inline]
    fn element(&self, buf: Buf, index: Var) -> *mut f64 {
        let (index, len) = (self.int(index), self.len(buf));
        assert!((index as u64) < len as u64, "element {index} of {buf:?}, which has {len}");
        self.machine.memory.span(self.plan.place(buf)).start.wrapping_add(index as usize)
    }

    /// The place of a buffer whose first `len` elements are about to be read.
    fn source(&self, buf: Buf, len: usize) -> Place {
        assert!(len <= self.len(buf), "{len} elements of {buf:?}, which has {}", self.len(buf));
        self.plan.place(buf)
    }

    fn block(&mut self, block: &Block) -> Result<(), Fault> {
        for stmt in block {
            match *stmt {
                Stmt::Let(var) => self.set(var, self.compute(var)),
                _ => self.effect(stmt)?,
            }
        }
        Ok(())
    }

    #[inline]
    fn compute(&self, var: Var) -> Scalar {
        match self.program.var(var).op {
            // SAFETY: `element` checks the index.
            Op::Load(buf, index) => unsafe { *self.element(buf, index) }.into(),
            ref op => op.apply(|operand| self.get(operand)).unwrap_or(self.get(var)),
        }
    }

    fn effect(&mut self, stmt: &Stmt) -> Result<(), Fault> {
        match *stmt {
            Stmt::Let(_) => unreachable!("a Let has no effect"),
            Stmt::Draw { out, source, ref args } => {
                let mut floats = [0.0; 4];
                floats.iter_mut().zip(args).for_each(|(float, &arg)| *float = self.float(arg));
                let value = self.machine.draw(source, &floats[..args.len()]);
                self.set(out, value.into());
            }
            Stmt::New { buf, len } | Stmt::Grow { buf, len } => {
                let (len, keep) = (length(self.int(len)), matches!(stmt, Stmt::Grow { .. }));
                self.machine.memory.reserve(self.plan.slot(buf), len, keep)?;
                let known = &mut self.frame.lengths[buf.at()];
                *known = if keep { len.max(*known) } else { len };
            }
            Stmt::Copy { to, from, len } => {
                let len = length(self.int(len));
                self.machine.copy(self.plan.slot(to), self.source(from, len), len)?;
                self.frame.lengths[to.at()] = len;
            }
            // SAFETY: `element` checks the index, and no program writes to constants or inputs.
            Stmt::Store { buf, index, value } => unsafe {
                *self.element(buf, index) = self.float(value);
            },
            // SAFETY: as for a store.
            Stmt::AddTo { buf, index, value } => unsafe {
                *self.element(buf, index) += self.float(value);
            },
            Stmt::Routine { routine, out, out_len, input, input_len } => {
                let (count, len) = (length(self.int(out_len)), length(self.int(input_len)));
                let input = match routine {
                    Routine::Sample { weighted: false, .. } => self.plan.place(out),
                    _ => self.source(input, len),
                };
                self.machine.routine(routine, (self.plan.slot(out), count), (input, len))?;
                self.frame.lengths[out.at()] = count;
            }
            Stmt::Check { ok, .. } if self.holds(ok) => {}
            Stmt::Check { site, ref values, .. } => {
                let values = values.iter().map(|&value| self.float(value)).collect();
                return Err(Fault::Raised { site: site.0 as usize, values });
            }
            Stmt::If(ref branch) => {
                let taken = self.holds(branch.test);
                self.block(branch.arm(taken))?;
                for (phi, result) in branch.phis.iter().zip(branch.results(taken)) {
                    self.set(phi.out, self.get(result));
                }
            }
            Stmt::Loop(ref repeat) => self.repeat(repeat)?,
            Stmt::Probe { ref body, failed } => match self.block(body) {
                outcome @ (Ok(()) | Err(Fault::Raised { .. })) => {
                    self.set(failed, Scalar::Bool(outcome.is_err()));
                }
                fatal => return fatal,
            },
        }
        Ok(())
    }

    fn repeat(&mut self, repeat: &Loop) -> Result<(), Fault> {
        let (count, plan) = (self.int(repeat.count), self.plan.of_loop(repeat));
        if let Some(kernel) = plan.kernel.as_deref().filter(|kernel| count >= kernel.min_count) {
            return self.kernel(repeat, kernel, length(count));
        }
        for carry in &repeat.carries {
            self.set(carry.var, self.get(carry.init));
        }
        for step in 0..count {
            let index = if repeat.descending { count - 1 - step } else { step };
            self.set(repeat.index, Scalar::Int(index));
            self.block(&repeat.body)?;
            let is_last = repeat.exit.is_some_and(|exit| self.holds(exit));
            let Frame { values, staged, .. } = self.frame;
            staged.clear();
            staged.extend(repeat.carries.iter().map(|carry| values[carry.next.at()]));
            for (carry, &next) in repeat.carries.iter().zip(&*staged) {
                values[carry.var.at()] = next;
            }
            self.machine.spend(plan.charge.unwrap_or(0))?;
            if is_last {
                break;
            }
        }
        for carry in &repeat.carries {
            self.set(carry.out, self.get(carry.var));
        }
        Ok(())
    }

    fn kernel(&mut self, repeat: &Loop, kernel: &Kernel, count: usize) -> Result<(), Fault> {
        for &var in &kernel.prelude {
            match self.program.op(var) {
                Op::Load(buf, index) if self.int(index) as u64 >= self.len(buf) as u64 => {}
                _ => self.set(var, self.compute(var)),
            }
        }
        let Frame { values, kernel_inputs: inputs, .. } = self.frame;
        inputs.clear();
        inputs.extend(kernel.inputs.iter().map(|input| values[input.at()].to_f64()));
        kernel.run(self.machine, count, inputs)?;
        for (carry, &last) in repeat.carries.iter().zip(&*inputs) {
            values[carry.out.at()] = Scalar::from_f64(last, self.program.ty(carry.out));
        }
        Ok(())
    }
}

/// What a program left behind after a run at compile time.
pub struct Evaluation {
    plan: Plan,
    frame: Frame,
    machine: Machine,
}

impl Evaluation {
    /// Runs a program that uses only constants and scratch buffers.
    pub fn of(program: &Program, interrupt: Interrupt) -> Result<Self, Fault> {
        let constants = Constants::default();
        let plan = Plan::new(program, 0, &constants, Vectorising::WhereFaster);
        let (mut frame, mut rng) = (Frame::new(program), Rng::new(0, 0));
        let mut machine = Machine::new(interrupt);
        machine.rng = &raw mut rng;
        plan.prepare(&mut machine.memory)?;
        frame.run(program, &plan, &mut machine)?;
        Ok(Evaluation { plan, frame, machine })
    }

    /// The value of a variable that the program's outermost block defines.
    pub fn scalar(&self, var: Var) -> Scalar {
        self.frame.values[var.at()]
    }

    /// The elements of a scratch buffer that the program sized.
    pub fn buffer(&self, buf: Buf) -> Arc<[f64]> {
        let len = self.frame.lengths[buf.at()];
        let start = self.machine.memory.slots[self.plan.slot(buf)].holding(len);
        // SAFETY: the machine owns the buffer, which holds `len` initialised elements.
        unsafe { slice::from_raw_parts(start, len) }.into()
    }
}
