//! Merges steps, so that fewer blocks go to memory and come back.

use super::{Action, Id, Step};
use crate::ir::Binary::{self, Add, Div, Mul, Scale, Sub};

/// The most products in one `Combine` or `Dots`.
pub const MAX_PRODUCTS: usize = 8;

/// Moves each step that has one use into that use, where an action does both. What was moved is
/// left behind, dead.
pub fn fuse(steps: &mut [Step], uses: &[u32]) {
    for id in 0..steps.len() {
        if let Some((action, args)) = fused(&Operands { steps, uses }, &steps[id]) {
            (steps[id].action, steps[id].args) = (action, args);
        }
    }
}

struct Operands<'a> {
    steps: &'a [Step],
    uses: &'a [u32],
}

impl Operands<'_> {
    fn only_use(&self, id: Id) -> Option<(&Action, &[Id])> {
        (self.uses[id] == 1).then(|| (&self.steps[id].action, &self.steps[id].args[..]))
    }

    fn arithmetic(&self, id: Id) -> Option<(Binary, Id, Id)> {
        match self.only_use(id)? {
            (&Action::Binary(op @ (Add | Sub | Mul | Scale)), &[a, b]) => Some((op, a, b)),
            _ => None,
        }
    }

    fn product(&self, id: Id) -> Option<(Binary, Vec<Id>)> {
        let (op, a, b) = self.arithmetic(id)?;
        matches!(op, Mul | Scale).then(|| (op, vec![a, b]))
    }

    /// The factors of a product with just one that is uniform, which comes last.
    fn multiple(&self, id: Id) -> Option<[Id; 2]> {
        let (_, a, b) = self.arithmetic(id).filter(|&(op, ..)| op == Mul)?;
        let is_uniform = |id: Id| self.steps[id].action.is_uniform();
        [[a, b], [b, a]].into_iter().find(|pair| pair.map(is_uniform) == [false, true])
    }

    /// `sum + multiple`, as one more term of `sum` if that has room.
    fn combine(&self, sum: Id, multiple: Id) -> Option<(Action, Vec<Id>)> {
        let term = self.multiple(multiple)?;
        let start = match self.only_use(sum) {
            Some((Action::Combine, args)) if args.len() / 2 < MAX_PRODUCTS => args,
            _ => &[sum],
        };
        Some((Action::Combine, [start, &term].concat()))
    }
}

fn fused(operands: &Operands, step: &Step) -> Option<(Action, Vec<Id>)> {
    match (&step.action, &step.args[..]) {
        (&Action::Reduce(Add, total), &[term]) => {
            operands.product(term).map(|(op, args)| (Action::Dots(op, vec![total]), args))
        }
        (Action::Accumulate(slice, None), &[term]) => operands
            .product(term)
            .map(|(op, args)| (Action::Accumulate(slice.clone(), Some(op)), args)),
        (&Action::Binary(outer @ (Add | Sub | Mul | Scale | Div)), &[x, y]) => {
            let combined = || operands.combine(x, y).or_else(|| operands.combine(y, x));
            (outer == Add).then(combined).flatten().or_else(|| {
                let left = operands.arithmetic(x).map(|inner| (inner, y, false));
                let right = operands.arithmetic(y).filter(|_| outer != Div);
                let ((inner, a, b), c, swapped) =
                    left.or(right.map(|inner| (inner, x, matches!(outer, Sub | Scale))))?;
                Some((Action::Fused { inner, outer, swapped }, vec![a, b, c]))
            })
        }
        _ => None,
    }
}

/// Joins each `Dots` to the next, where they share a factor, and drops it from the order.
pub fn join_dots(steps: &mut [Step], order: &mut Vec<Id>) {
    let mut joined = vec![false; steps.len()];
    let varies = |&arg: &Id| !steps[arg].action.is_uniform();
    let is_dots = |&id: &Id| {
        matches!(steps[id].action, Action::Dots(..)) && steps[id].args.iter().all(varies)
    };
    let dots: Vec<Id> = order.iter().copied().filter(is_dots).collect();
    for pair in dots.windows(2) {
        if let Some(step) = join(&steps[pair[0]], &steps[pair[1]]) {
            (steps[pair[1]], joined[pair[0]]) = (step, true);
        }
    }
    order.retain(|&id| !joined[id]);
}

fn join(earlier: &Step, single: &Step) -> Option<Step> {
    let (&Action::Dots(op, ref totals), Action::Dots(same, total)) =
        (&earlier.action, &single.action)
    else {
        return None;
    };
    let (mut args, commutes) = (earlier.args.clone(), op == Mul);
    if commutes && totals.len() == 1 && !single.args.contains(&args[0]) {
        args.swap(0, 1);
    }
    let shared = single.args.iter().position(|&factor| factor == args[0])?;
    args.push(single.args[1 - shared]);
    let action = Action::Dots(op, [&totals[..], total].concat());
    let fits = op == *same && (commutes || shared == 0) && totals.len() < MAX_PRODUCTS;
    fits.then(|| Step { action, args, ..single.clone() })
}
