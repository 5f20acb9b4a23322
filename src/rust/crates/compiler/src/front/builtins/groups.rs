//! Finds the rows where `group == j` from an index of the data, so that a loop over groups takes
//! one pass over the rows in all, where R takes one for each group.

use rustc_hash::FxHashMap;

use crate::front::{Array, Context, Data, Value};
use crate::host::Mode;
use crate::ir::{Buf, Storage, Var};

/// An index has at most this many slots for each row.
const MAX_SLOTS_PER_ROW: f64 = 4.0;

#[derive(Default)]
pub struct Groups {
    /// For each mask that compares data with one whole number: the data, and that Float.
    masks: FxHashMap<Buf, (Buf, Var)>,
    /// By the data and their length.
    indices: FxHashMap<(Buf, usize), Index>,
}

/// There is a slot for each whole number from below the least key to above the greatest.
#[derive(Clone, Copy)]
struct Index {
    /// The positions, sorted by key.
    positions: Buf,
    /// For each slot, where its positions start and how many there are.
    starts: Buf,
    counts: Buf,
}

impl Context<'_> {
    /// Remembers that `mask` is `a == b`, if an index could answer that.
    pub fn note_equality(&mut self, mask: &Value, a: &Array, b: &Array) {
        let Value::Array(mask) = mask else { return };
        let (keys, wanted) = if self.is_scalar(a) { (b, a) } else { (a, b) };
        let Data::Buffer(buf) = mask.data else { return };
        if !self.is_scalar(wanted) || !self.has_constant_elements(keys) || mask.len != keys.len {
            return;
        }
        let (wanted, facts) = (self.nth(wanted, 0), self.facts_of(keys));
        let is_whole = [facts, self.facts(wanted)].iter().all(|it| it.whole && !it.nan);
        let is_dense = facts.hi - facts.lo <= MAX_SLOTS_PER_ROW * self.facts(keys.len).lo
            && facts.lo.abs() < f64::from(i32::MAX);
        if is_whole && is_dense && matches!(keys.data, Data::Buffer(_) | Data::Host(_)) {
            let keys = self.buffer_of(keys);
            self.groups.masks.insert(buf, (keys, wanted));
        }
    }

    /// The positions where a mask holds, if an index has them. Such a mask has no NA.
    pub fn indexed_positions(&mut self, mask: &Array) -> Option<Array> {
        let Data::Buffer(buf) = mask.data else { return None };
        let &(keys, wanted) = self.groups.masks.get(&buf)?;
        let (index, facts) = (self.index_of(keys, self.known(mask.len)?)?, self.buf(keys).facts);
        let (below, above) = (self.float(facts.lo - 1.0), self.float(facts.hi + 1.0));
        let key = self.max(wanted, below);
        let key = self.min(key, above);
        let slot = self.sub(key, below);
        let slot = self.truncate(slot);
        let [start, count] = [index.starts, index.counts].map(|table| {
            let entry = self.load(table, slot);
            self.truncate(entry)
        });
        Some(self.generate(Mode::Integer, count, |cx, at| {
            let at = cx.add(start, at);
            cx.load(index.positions, at)
        }))
    }

    fn index_of(&mut self, keys: Buf, len: usize) -> Option<Index> {
        if let Some(&index) = self.groups.indices.get(&(keys, len)) {
            return Some(index);
        }
        let Storage::Constant(values) = &self.buf(keys).storage else { return None };
        let facts = self.buf(keys).facts;
        let slots = values[..len].iter().map(|key| (key - facts.lo) as usize + 1);
        let mut counts = vec![0.0; (facts.hi - facts.lo) as usize + 3];
        slots.clone().for_each(|slot| counts[slot] += 1.0);
        let after = |total: &mut f64, count: &f64| Some(std::mem::replace(total, *total + count));
        let starts: Vec<f64> = counts.iter().scan(0.0, after).collect();
        let (mut next, mut positions) = (starts.clone(), vec![0.0; len]);
        for (slot, position) in slots.zip(1..) {
            positions[next[slot] as usize] = f64::from(position);
            next[slot] += 1.0;
        }
        let [positions, starts, counts] =
            [positions, starts, counts].map(|values| self.constant_buffer(values.into()));
        let index = Index { positions, starts, counts };
        self.groups.indices.insert((keys, len), index);
        Some(index)
    }
}
