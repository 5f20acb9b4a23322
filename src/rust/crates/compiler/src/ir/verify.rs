//! Checks a program's scopes and types, for tests and debug builds.

use super::{Binary, Buf, Op, Program, Stmt, Storage, Type, Unary, Var};

type Verdict = Result<(), String>;

impl Program {
    /// Says what is malformed, if anything is.
    pub fn verify(&self) -> Verdict {
        let states = vec![State::Undefined; self.vars.len()];
        Verifier { program: self, states, scope: Vec::new() }.block(&self.body)
    }

    /// In a debug build, panics if the program is malformed after the named step.
    pub fn debug_verify(&self, step: &str) {
        if cfg!(debug_assertions)
            && let Err(fault) = self.verify()
        {
            panic!("after {step}: {fault}\n{self}");
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    InScope,
    OutOfScope,
}

struct Verifier<'a> {
    program: &'a Program,
    states: Vec<State>,
    scope: Vec<Var>,
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(fault()) }
}

impl Verifier<'_> {
    fn define(&mut self, var: Var) -> Verdict {
        require(self.states[var.at()] == State::Undefined, || format!("{var:?} is defined twice"))?;
        self.states[var.at()] = State::InScope;
        self.scope.push(var);
        Ok(())
    }

    fn typed(&self, var: Var, ty: Type) -> Verdict {
        let visible = matches!(self.program.op(var), Op::Const(_) | Op::Rows)
            || self.states[var.at()] == State::InScope;
        require(visible, || format!("{var:?} is used out of its scope"))?;
        require(self.program.ty(var) == ty, || format!("{var:?} is not a {ty:?}"))
    }

    fn scoped(&mut self, inside: impl FnOnce(&mut Self) -> Verdict) -> Verdict {
        let start = self.scope.len();
        inside(self)?;
        self.scope.drain(start..).for_each(|var| self.states[var.at()] = State::OutOfScope);
        Ok(())
    }

    fn block(&mut self, block: &[Stmt]) -> Verdict {
        block.iter().try_for_each(|stmt| self.stmt(stmt))
    }

    fn sized(&self, buf: Buf, len: Var) -> Verdict {
        let owned = matches!(self.program.buf(buf).storage, Storage::Scratch);
        require(owned, || format!("{buf:?} is sized, but is not scratch"))?;
        self.typed(len, Type::Int)
    }

    fn op(&self, var: Var) -> Verdict {
        let (op, ty) = (self.program.op(var), self.program.ty(var));
        let operand = match op {
            Op::Const(_) | Op::Rows | Op::Index(_) | Op::Bound => {
                return Err(format!("{var:?} is not an operation"));
            }
            Op::Select(test, a, b) => {
                return self.typed(test, Type::Bool).and(self.typed(a, ty)).and(self.typed(b, ty));
            }
            Op::Unary(Unary::ToFloat, _) | Op::Load(..) | Op::Binary(Binary::Rem, ..) => Type::Int,
            Op::Unary(Unary::Not | Unary::Rare, _) | Op::Binary(Binary::And | Binary::Or, ..) => {
                Type::Bool
            }
            Op::Unary(..) | Op::Call(..) | Op::Partial(..) | Op::Binary(Binary::Scale, ..) => {
                Type::Float
            }
            Op::Binary(_, a, _) | Op::Compare(_, a, _) => match self.program.ty(a) {
                Type::Bool => return Err(format!("{var:?} does arithmetic on Bools")),
                ty => ty,
            },
        };
        op.operands().try_for_each(|var| self.typed(var, operand))
    }

    fn stmt(&mut self, stmt: &Stmt) -> Verdict {
        let program = self.program;
        match *stmt {
            Stmt::Let(var) => self.op(var).and_then(|()| self.define(var)),
            Stmt::Draw { out, ref args, .. } => {
                args.iter().try_for_each(|&arg| self.typed(arg, program.ty(arg)))?;
                self.define(out)
            }
            Stmt::New { buf, len } | Stmt::Grow { buf, len } => self.sized(buf, len),
            Stmt::Copy { to, from, len } => {
                require(to != from, || format!("{to:?} is copied to itself"))?;
                self.sized(to, len)
            }
            Stmt::Store { buf, index, value } | Stmt::AddTo { buf, index, value } => {
                let fixed =
                    matches!(program.buf(buf).storage, Storage::Constant(_) | Storage::Input(_));
                require(!fixed, || format!("{buf:?} is written, but is read-only"))?;
                self.typed(index, Type::Int).and(self.typed(value, Type::Float))
            }
            Stmt::Routine { out, out_len, input_len, .. } => {
                self.sized(out, out_len).and(self.typed(input_len, Type::Int))
            }
            Stmt::Check { ok, ref values, .. } => {
                values.iter().try_for_each(|&value| self.typed(value, Type::Float))?;
                self.typed(ok, Type::Bool)
            }
            Stmt::If(ref branch) => {
                self.typed(branch.test, Type::Bool)?;
                for taken in [true, false] {
                    self.scoped(|verifier| {
                        verifier.block(branch.arm(taken))?;
                        let mut results = branch.results(taken).zip(&branch.phis);
                        results.try_for_each(|(var, phi)| verifier.typed(var, program.ty(phi.out)))
                    })?;
                }
                branch.phis.iter().try_for_each(|phi| self.define(phi.out))
            }
            Stmt::Loop(ref repeat) => {
                let carries = || repeat.carries.iter();
                self.typed(repeat.count, Type::Int)?;
                carries().try_for_each(|carry| self.typed(carry.init, program.ty(carry.var)))?;
                self.scoped(|verifier| {
                    verifier.define(repeat.index)?;
                    carries().try_for_each(|carry| verifier.define(carry.var))?;
                    verifier.block(&repeat.body)?;
                    carries().try_for_each(|c| verifier.typed(c.next, program.ty(c.var)))?;
                    repeat.exit.map_or(Ok(()), |exit| verifier.typed(exit, Type::Bool))
                })?;
                carries().try_for_each(|carry| self.define(carry.out))
            }
            Stmt::Probe { ref body, failed } => {
                self.scoped(|verifier| verifier.block(body))?;
                self.define(failed)
            }
        }
    }
}
