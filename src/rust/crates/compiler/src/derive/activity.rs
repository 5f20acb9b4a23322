//! Which variables and buffers carry a derivative: those that vary smoothly with the parameters,
//! and that the result varies smoothly with.

use ergodic_math::Function;

use crate::ir::{Buf, Graph, Node, Op, Program, Routine, Stmt, Storage, Type, Unary, Var};

pub struct Activity<'a> {
    program: &'a Program,
    varied: Graph,
    useful: Graph,
}

impl<'a> Activity<'a> {
    pub fn of(program: &'a Program) -> Self {
        let (varied, useful) = (Graph::new(program), Graph::new(program));
        let mut activity = Activity { program, varied, useful };
        activity.link(&program.body);
        for (number, def) in program.bufs.iter().enumerate() {
            match def.storage {
                Storage::Input(0) => activity.varied.search(Buf(number as u32)),
                Storage::Output => activity.useful.search(Buf(number as u32)),
                _ => {}
            }
        }
        activity
    }

    fn flow(&mut self, from: impl Into<Node> + Copy, to: impl Into<Node> + Copy) {
        self.varied.edge(from, to);
        self.useful.edge(to, from);
    }

    fn link(&mut self, block: &[Stmt]) {
        for stmt in block {
            match *stmt {
                Stmt::Let(var) if self.program.ty(var) == Type::Float => {
                    match self.program.op(var) {
                        Op::Load(buf, _) => self.flow(buf, var),
                        op if is_step(op) => {}
                        op => op.operands().for_each(|operand| self.flow(operand, var)),
                    }
                }
                Stmt::Store { buf, value, .. } | Stmt::AddTo { buf, value, .. } => {
                    self.flow(value, buf);
                }
                Stmt::Copy { to, from, .. }
                | Stmt::Routine { routine: Routine::Factor(_), out: to, input: from, .. } => {
                    self.flow(from, to)
                }
                Stmt::If(ref branch) => {
                    for phi in &branch.phis {
                        self.flow(phi.then, phi.out);
                        self.flow(phi.otherwise, phi.out);
                    }
                }
                Stmt::Loop(ref repeat) => {
                    for carry in &repeat.carries {
                        self.flow(carry.init, carry.var);
                        self.flow(carry.next, carry.var);
                        self.flow(carry.var, carry.out);
                    }
                }
                Stmt::Probe { .. } => continue,
                _ => {}
            }
            stmt.blocks().for_each(|nested| self.link(nested));
        }
    }

    pub fn has(&self, node: impl Into<Node> + Copy) -> bool {
        self.varied.reached(node) && self.useful.reached(node)
    }

    pub fn is_input(&self, buf: Buf) -> bool {
        matches!(self.program.buf(buf).storage, Storage::Input(0))
    }

    /// Whether it loads a parameter at a constant index. Its adjoint then stays in a variable
    /// until the end of the program.
    pub fn is_parameter(&self, var: Var) -> bool {
        matches!(self.program.op(var),
            Op::Load(buf, index) if self.is_input(buf) && self.program.as_int(index).is_some())
    }

    /// The buffer to whose shadow the statement's reverse adds.
    pub fn reads_array(&self, stmt: &Stmt) -> Option<Buf> {
        let buf = stmt.reads(self.program).filter(|&buf| self.has(buf))?;
        match *stmt {
            Stmt::Let(var) => (self.has(var) && !self.is_parameter(var)).then_some(buf),
            Stmt::Copy { to, .. } | Stmt::Routine { routine: Routine::Factor(_), out: to, .. } => {
                self.has(to).then_some(buf)
            }
            _ => None,
        }
    }

    /// Whether the statement has any reverse.
    pub fn touches(&self, stmt: &Stmt) -> bool {
        let itself = |stmt: &Stmt| {
            let mut active = stmt.writes().is_some_and(|buf| self.has(buf));
            stmt.for_each_def(|var| active |= self.has(var));
            active
        };
        !matches!(stmt, Stmt::Probe { .. }) && stmt.any(&itself)
    }
}

/// Whether the derivative is 0 wherever it exists.
fn is_step(op: Op) -> bool {
    use Function::{IntDiv, Qbinom, Qnbinom, Qpois, RoundDigits, Signif};
    match op {
        Op::Unary(op, _) => !matches!(op, Unary::Neg | Unary::Abs | Unary::Sqrt),
        Op::Call(function, _) => {
            matches!(function, IntDiv | RoundDigits | Signif | Qpois | Qbinom | Qnbinom)
        }
        _ => false,
    }
}
