//! Takes invariant terms and factors out of sums, and adds up terms of data at compile time.
//!
//! An infinite factor makes NaN of a sum whose terms differ in sign, but not of their total. So such
//! a factor stays inside, unless the sum only serves a derivative.

use std::cell::OnceCell;

use super::columns::Columns;
use super::loops::{LONG, Plan, replace_loops, varying};
use super::monomial::{Expander, Factor, Monomial, accumulate, multiply, scan_products};
use super::shape::{Sum, sums};
use crate::ir::{
    Binary, Carry, Facts, Graph, Loop, Op, Pass, Program, Rewriter, Stmt, Storage, Var, walk,
};

/// The most sums that one may become.
const MAX_GROUPS: usize = 6;

/// The terms that share their invariant factors, each with whether it is subtracted.
struct Group {
    factors: Vec<Factor>,
    terms: Vec<(Var, bool)>,
}

struct Factored {
    carry: Carry,
    groups: Vec<Group>,
    /// The terms that need no loop, each with the sum of its data if it has any.
    closed: Vec<(Monomial, Option<f64>)>,
}

/// Marks all that the function's own result, its path or its errors depend on.
fn observed(program: &Program) -> Graph {
    let mut graph = Graph::of_sources(program, |_| true);
    walk(&program.body, &mut |stmt| match *stmt {
        Stmt::Store { buf, .. } if matches!(program.buf(buf).storage, Storage::Output) => {
            graph.search(buf);
        }
        Stmt::Let(_) | Stmt::Store { .. } | Stmt::AddTo { .. } => {}
        Stmt::If(ref branch) => graph.search(branch.test),
        Stmt::Loop(ref repeat) => {
            repeat.exit.iter().chain([&repeat.count]).for_each(|&var| graph.search(var));
        }
        _ => stmt.for_each_use(program, |var| graph.search(var)),
    });
    graph
}

pub fn factor(program: &Program) -> Option<Program> {
    let (uses, observed) = (program.use_counts(), OnceCell::new());
    replace_loops(program, |repeat, _| {
        let (trips, sums) = (program.facts(repeat.count), sums(program, repeat, &uses));
        if trips.lo < 1.0 || trips.hi < LONG || repeat.exit.is_some() || sums.is_empty() {
            return None;
        }
        let (varying, columns) = (varying(repeat), Columns::of(program, repeat));
        let expander = Expander { program, varying: &varying, columns: &columns };
        let observed = observed.get_or_init(|| self::observed(program));
        let plan = |sum: &Sum| plan(&expander, sum, &uses, observed.reached(sum.carry.out));
        let plans: Vec<_> = sums.iter().filter_map(plan).collect();
        (!plans.is_empty()).then_some(plans)
    })
}

fn plan(expander: &Expander, sum: &Sum, uses: &[u32], is_observed: bool) -> Option<Factored> {
    let program = expander.program;
    // A count may become a length or an index, whose facts must stay true to the last bit.
    if program.facts(sum.carry.out).whole {
        return None;
    }
    let is_centring = |var| match program.op(var) {
        Op::Binary(Binary::Add | Binary::Sub, a, b) => {
            [a, b].iter().any(|&side| matches!(program.op(side), Op::Load(..)))
                && [a, b].iter().any(|side| !expander.varying.contains(side))
        }
        _ => false,
    };
    let is_signed = |var| {
        let facts = program.facts(var);
        expander.varying.contains(&var) && facts.lo < 0.0 && facts.hi > 0.0
    };
    let may_clash = |var| match program.op(var) {
        Op::Binary(Binary::Div, a, b) => is_signed(a) && program.facts(b).may_be_zero(),
        Op::Binary(Binary::Mul, a, b) => [(a, b), (b, a)]
            .into_iter()
            .any(|(term, by)| is_signed(term) && program.facts(by).may_be_infinite()),
        _ => false,
    };
    // `y[i] - mean` stays whole, as the two sums would cancel.
    let opens =
        |var: Var| uses[var.at()] == 1 && !is_centring(var) && !(is_observed && may_clash(var));
    let (mut groups, mut closed) = (Vec::<Group>::new(), Vec::new());
    for &(term, subtracted) in &sum.terms {
        for mut monomial in expander.expand(term, false, opens)? {
            monomial.negated ^= subtracted;
            let Some(rest) = monomial.rest else {
                closed.push(monomial);
                continue;
            };
            let term = (rest, monomial.negated);
            match groups.iter_mut().find(|group| group.factors == monomial.invariant) {
                Some(group) => group.terms.push(term),
                None => groups.push(Group { factors: monomial.invariant, terms: vec![term] }),
            }
        }
    }
    let unchanged = closed.is_empty() && groups.iter().all(|group| group.factors.is_empty());
    if unchanged || groups.len() > MAX_GROUPS {
        return None;
    }
    let mut totals = vec![0.0; closed.len()];
    if closed.iter().any(|monomial| !monomial.data.is_empty()) {
        let products: Vec<_> = closed.iter().map(|monomial| &monomial.data[..]).collect();
        scan_products(expander.columns, &products, |blocks| {
            totals.iter_mut().zip(blocks).for_each(|(total, it)| *total += it.iter().sum::<f64>());
        })?;
    }
    let closed = closed.into_iter().zip(totals).map(|(monomial, total)| {
        let total = (!monomial.data.is_empty()).then_some(total);
        (monomial, total)
    });
    Some(Factored { carry: sum.carry, groups, closed: closed.collect() })
}

impl<'a> Plan<'a> for Vec<Factored> {
    fn emit(&self, pass: &mut impl Pass<'a>, rewriter: &mut Rewriter<'a>, repeat: &'a Loop) {
        let (count, zero) = (rewriter.var(repeat.count), rewriter.builder.float(0.0));
        // The old sums stay in the loop, unused.
        let carries = rewriter.open_loop(repeat);
        pass.block(rewriter, &repeat.body);
        let mut nexts = Vec::new();
        for group in self.iter().flat_map(|sum| &sum.groups) {
            let added = group.terms.iter().fold(zero, |added, &(term, negated)| {
                let term = rewriter.var(term);
                accumulate(rewriter, added, term, negated != group.terms[0].1)
            });
            let total = rewriter.builder.carry(zero, Facts::UNKNOWN);
            nexts.push(rewriter.builder.add(total, added));
        }
        let mut outs = rewriter.close_loop(repeat, &carries, &nexts).into_iter();
        for sum in self {
            let mut total = rewriter.var(sum.carry.init);
            for (monomial, data) in &sum.closed {
                let builder = &mut rewriter.builder;
                let weight =
                    data.map(|data| builder.float(data)).unwrap_or_else(|| builder.widen(count));
                let term = multiply(rewriter, weight, &monomial.invariant);
                total = accumulate(rewriter, total, term, monomial.negated);
            }
            for (group, out) in sum.groups.iter().zip(&mut outs) {
                let term = multiply(rewriter, out, &group.factors);
                total = accumulate(rewriter, total, term, group.terms[0].1);
            }
            rewriter.bind(sum.carry.out, total);
        }
    }
}
