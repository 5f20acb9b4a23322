//! Prints programs for people. Constants appear where they are used.

use std::fmt::{Display, Formatter, Result};

use super::{Binary, Buf, Compare, Op, Program, Scalar, Stmt, Storage, Var};

impl Display for Program {
    fn fmt(&self, out: &mut Formatter) -> Result {
        self.show_block(&self.body, 0, out)
    }
}

impl Program {
    fn name(&self, var: Var) -> String {
        match self.op(var) {
            Op::Const(Scalar::Float(bits)) => format!("{:?}", f64::from_bits(bits)),
            Op::Const(Scalar::Int(value)) => value.to_string(),
            Op::Const(Scalar::Bool(value)) => value.to_string(),
            Op::Rows => "rows".into(),
            Op::Index(_) => format!("i{}", var.0),
            _ => format!("v{}", var.0),
        }
    }

    fn names(&self, vars: impl IntoIterator<Item = Var>) -> String {
        vars.into_iter().map(|var| self.name(var)).collect::<Vec<_>>().join(", ")
    }

    fn buffer_name(&self, buf: Buf) -> String {
        match self.buf(buf).storage {
            Storage::Constant(_) => format!("data{}", buf.0),
            Storage::Input(number) => format!("input{number}"),
            Storage::Output => "output".into(),
            Storage::Gradient => "gradient".into(),
            Storage::Scratch => format!("b{}", buf.0),
        }
    }

    fn formula(&self, op: Op) -> String {
        let infix = |a, symbol, b| format!("{} {symbol} {}", self.name(a), self.name(b));
        let call = |name: String| format!("{name}({})", self.names(op.operands()));
        match op {
            Op::Binary(Binary::Add, a, b) => infix(a, "+", b),
            Op::Binary(Binary::Sub, a, b) => infix(a, "-", b),
            Op::Binary(Binary::Mul, a, b) => infix(a, "*", b),
            Op::Binary(Binary::Div, a, b) => infix(a, "/", b),
            Op::Compare(Compare::Eq, a, b) => infix(a, "==", b),
            Op::Compare(Compare::Ne, a, b) => infix(a, "!=", b),
            Op::Compare(Compare::Lt, a, b) => infix(a, "<", b),
            Op::Compare(Compare::Le, a, b) => infix(a, "<=", b),
            Op::Load(buf, index) => format!("{}[{}]", self.buffer_name(buf), self.name(index)),
            Op::Unary(op, _) => call(format!("{op:?}")),
            Op::Binary(op, ..) => call(format!("{op:?}")),
            Op::Compare(op, ..) => call(format!("{op:?}")),
            Op::Select(..) => call("Select".into()),
            Op::Call(function, _) => call(format!("{function:?}")),
            Op::Partial(function, k, _) => call(format!("{function:?}'{k}")),
            Op::Const(_) | Op::Rows | Op::Index(_) | Op::Bound => format!("{op:?}"),
        }
    }

    fn show_block(&self, block: &[Stmt], depth: usize, out: &mut Formatter) -> Result {
        block.iter().try_for_each(|stmt| self.show_stmt(stmt, depth, out))
    }

    fn show_stmt(&self, stmt: &Stmt, depth: usize, out: &mut Formatter) -> Result {
        let line = |out: &mut Formatter, nested: usize, text: String| {
            writeln!(out, "{:width$}{text}", "", width = 2 * (depth + nested))
        };
        let (v, b) = (|var| self.name(var), |buf| self.buffer_name(buf));
        let text = match *stmt {
            Stmt::Let(var) => format!("{} = {}", v(var), self.formula(self.op(var))),
            Stmt::Draw { out, source, ref args } => {
                format!("{} ~ {source:?}({})", v(out), self.names(args.iter().copied()))
            }
            Stmt::New { buf, len } => format!("{} = new({})", b(buf), v(len)),
            Stmt::Grow { buf, len } => format!("grow({}, {})", b(buf), v(len)),
            Stmt::Copy { to, from, len } => format!("{} = copy({}, {})", b(to), b(from), v(len)),
            Stmt::Store { buf, index, value } => format!("{}[{}] = {}", b(buf), v(index), v(value)),
            Stmt::AddTo { buf, index, value } => {
                format!("{}[{}] += {}", b(buf), v(index), v(value))
            }
            Stmt::Routine { routine, out, out_len, input, input_len } => {
                format!(
                    "{}[..{}] = {routine:?}({}, {})",
                    b(out),
                    v(out_len),
                    b(input),
                    v(input_len)
                )
            }
            Stmt::Check { ok, site, .. } => format!("check {} at site {}", v(ok), site.0),
            Stmt::If(ref branch) => {
                line(out, 0, format!("if {}", v(branch.test)))?;
                self.show_block(&branch.then, depth + 1, out)?;
                for phi in &branch.phis {
                    line(out, 1, format!("{} <- {}", v(phi.out), v(phi.then)))?;
                }
                line(out, 0, "else".into())?;
                self.show_block(&branch.otherwise, depth + 1, out)?;
                for phi in &branch.phis {
                    line(out, 1, format!("{} <- {}", v(phi.out), v(phi.otherwise)))?;
                }
                return Ok(());
            }
            Stmt::Loop(ref repeat) => {
                let order = if repeat.descending { " descending" } else { "" };
                let mut head = format!("for {} < {}{order}", v(repeat.index), v(repeat.count));
                for carry in &repeat.carries {
                    head += &format!(", {} from {}", v(carry.var), v(carry.init));
                }
                line(out, 0, head)?;
                self.show_block(&repeat.body, depth + 1, out)?;
                for carry in &repeat.carries {
                    let (var, next) = (v(carry.var), v(carry.next));
                    line(out, 1, format!("{var} <- {next}, at last {}", v(carry.out)))?;
                }
                return repeat.exit.map_or(Ok(()), |x| line(out, 1, format!("exit if {}", v(x))));
            }
            Stmt::Probe { ref body, failed } => {
                line(out, 0, format!("{} = probe", v(failed)))?;
                return self.show_block(body, depth + 1, out);
            }
        };
        line(out, 0, text)
    }
}
