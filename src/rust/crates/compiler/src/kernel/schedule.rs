//! Makes a kernel of a draft: drops dead steps, orders the rest, and gives them registers.

use super::fuse::{fuse, join_dots};
use super::vectorise::Draft;
use super::{Action, Id, Kernel, Slice, Step};
use crate::ir::{Binary, Source, Unary};

/// No kernel is faster than the scalar loop on fewer elements.
pub const MIN_COUNT: i64 = 4;
/// Every block but the last is a multiple of this long.
pub const SHORTEST_BLOCK: usize = 128;
/// The doubles that the registers should fit in: most of the smallest common first-level cache.
const CACHE_LEN: usize = 3584;
/// The work per element of one pass over a block, in the units of `plan::work`.
const PASS: f64 = 0.25;

pub fn finish(mut draft: Draft) -> Kernel {
    let mut roots: Vec<bool> = draft.steps.iter().map(|step| has_effect(&step.action)).collect();
    choose_skips(&draft, &mut roots);
    let steps = &mut draft.steps;
    // A reduction goes right after its term, so that the term's register is soon free.
    let ranks: Vec<Id> = steps.iter().map(|step| rank(step, steps)).collect();
    let uses = count_uses(steps, &roots);
    fuse(steps, &uses);
    let uses = count_uses(steps, &roots);
    let live = (0..steps.len()).filter(|&id| roots[id] || uses[id] > 0);
    let (uniforms, mut order): (Vec<Id>, Vec<Id>) =
        live.partition(|&id| steps[id].action.is_uniform());
    order.sort_by_key(|&id| ranks[id]);
    join_dots(steps, &mut order);

    let mut last_uses = vec![0; steps.len()];
    for (at, &id) in order.iter().enumerate() {
        last_uses[id] = at;
        steps[id].args.iter().for_each(|&arg| last_uses[arg] = at);
        if let Action::Skip(end) = &mut steps[id].action {
            *end = order[at + 1..].partition_point(|&next| ranks[next] < *end);
        }
    }
    choose_targets(steps, &order, &last_uses);
    let (ordered, vectors) = allocate(steps, &uniforms, &order, &last_uses);
    let scalars = uniforms.iter().filter_map(|&id| match steps[id].action {
        Action::Uniform(uniform) => Some(uniform),
        _ => None,
    });

    let vector_work: f64 = ordered.iter().map(work).sum();
    let calls = ordered.iter().filter(|step| matches!(step.action, Action::Call(_))).count();
    let entry = 80 + 12 * (ordered.len() + draft.totals.len()) + 4 * uniforms.len() + 50 * calls;
    let saving = (draft.scalar_work as f64 - vector_work).max(0.0);
    Kernel {
        scalars: scalars.collect(),
        prelude: draft.prelude,
        inputs: draft.inputs,
        min_count: ((entry as f64 / saving) as i64).max(MIN_COUNT),
        vectors,
        block_len: [4, 2]
            .into_iter()
            .map(|times| times * SHORTEST_BLOCK)
            .find(|len| len * vectors <= CACHE_LEN)
            .unwrap_or(SHORTEST_BLOCK),
        steps: ordered,
        totals: draft.totals,
        work: vector_work as i64 + 1,
    }
}

fn has_effect(action: &Action) -> bool {
    matches!(action, Action::Draw(_)) || !(action.has_result() || matches!(action, Action::Skip(_)))
}

fn rank(step: &Step, steps: &[Step]) -> Id {
    match step.action {
        Action::Reduce(..) if !steps[step.args[0]].action.is_uniform() => step.args[0],
        _ => step.out,
    }
}

/// How often the roots, and the steps that they need, use each step.
fn count_uses(steps: &[Step], roots: &[bool]) -> Vec<u32> {
    let mut uses = vec![0; steps.len()];
    for (id, step) in steps.iter().enumerate().rev() {
        if roots[id] || uses[id] > 0 {
            step.args.iter().for_each(|&arg| uses[arg] += 1);
        }
    }
    uses
}

/// Keeps the `Skip`s that may save much more than the pass that they cost.
fn choose_skips(draft: &Draft, roots: &mut [bool]) {
    let uses = count_uses(&draft.steps, roots);
    for (id, step) in draft.steps.iter().enumerate() {
        let Action::Skip(end) = step.action else { continue };
        let live = (id + 1..end).filter(|&inner| roots[inner] || uses[inner] > 0);
        let saving: f64 = live.map(|inner| work(&draft.steps[inner])).sum();
        let is_likely = draft.rare.contains(&id) || draft.steps[step.args[0]].action.is_uniform();
        roots[id] = saving >= if is_likely { 2.0 * PASS } else { 16.0 * PASS };
    }
}

/// Roughly what the step costs for each element, in the units of `plan::work`.
fn work(step: &Step) -> f64 {
    let is_dense = |slice: &Slice| slice.stride.constant == 1 && slice.stride.terms.is_empty();
    match &step.action {
        Action::Uniform(_) => 0.0,
        Action::Read(slice) | Action::Write { slice, .. } if is_dense(slice) => 0.0,
        Action::Accumulate(slice, _) if is_dense(slice) => PASS,
        Action::Read(_) | Action::Write { .. } | Action::Gather(_) => 2.0,
        Action::Accumulate(..) => 4.0,
        Action::Scatter { .. } => 3.0,
        Action::GatherBy(..) | Action::AddBy(..) => 1.0,
        Action::Call(function) if function.is_vectorised() => 4.0,
        Action::Draw(Source::Standard(_)) => 1.0,
        Action::Call(_) | Action::Partial(..) | Action::Draw(_) => 100.0,
        Action::Unary(Unary::Sqrt)
        | Action::Binary(Binary::Div)
        | Action::Fused { outer: Binary::Div, .. } => 1.0,
        _ => PASS,
    }
}

/// Lets a step put its result where it will be written, if what is there is no longer needed.
fn choose_targets(steps: &mut [Step], order: &[Id], last_uses: &[usize]) {
    for &id in order {
        let Action::Write { ref slice, old } = steps[id].action else { continue };
        let (slice, maker) = (Box::new(slice.clone()), steps[id].args[0]);
        let made = order.iter().position(|&other| other == maker).expect("a step before its use");
        let maker = &mut steps[maker];
        let is_free =
            last_uses[old] < made || (last_uses[old] == made && maker.action.works_in_place());
        if is_free && !matches!(maker.action, Action::Read(_) | Action::GatherBy(..)) {
            maker.target.get_or_insert(slice);
        }
    }
}

/// Gives the steps in order, on registers, and the number of those that are not uniform.
fn allocate(
    steps: &[Step],
    uniforms: &[Id],
    order: &[Id],
    last_uses: &[usize],
) -> (Vec<Step>, usize) {
    let mut registers = vec![0; steps.len()];
    uniforms.iter().enumerate().for_each(|(register, &id)| registers[id] = register);
    let (mut free, mut count) = (Vec::new(), uniforms.len());
    let mut ordered = Vec::new();
    for (at, &id) in order.iter().enumerate() {
        let mut step = steps[id].clone();
        let dying =
            step.args.iter().filter(|&&arg| last_uses[arg] == at).map(|&arg| registers[arg]);
        let mut dying: Vec<_> = dying.filter(|&register| register >= uniforms.len()).collect();
        dying.sort_unstable();
        dying.dedup();
        if step.action.works_in_place() {
            free.append(&mut dying);
        }
        if step.action.has_result() {
            step.out = free.pop().unwrap_or_else(|| (count, count += 1).0);
            registers[id] = step.out;
            free.extend((last_uses[id] == at).then_some(step.out));
        }
        free.append(&mut dying);
        step.args.iter_mut().for_each(|arg| *arg = registers[*arg]);
        ordered.push(step);
    }
    (ordered, count - uniforms.len())
}
