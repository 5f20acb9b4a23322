//! Variables: frames, lookup and lazy arguments.
//!
//! Every variable is a cell, and every write is logged. A branch or a loop finds what its code
//! changed by reading the log, and restores the cells by undoing it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Context, Res, Value};
use crate::host::{Object, Outcome};
use crate::syntax::{Arg, Expr, Lambda, Name};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Env {
    Frame(usize),
    Host(Object),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Cell(usize);

#[derive(Clone)]
struct Contents {
    value: Value,
    /// Tells this assignment from all others. Forcing a lazy argument leaves it as it is.
    stamp: usize,
}

pub struct Frame {
    pub parent: Env,
    pub cells: FxHashMap<Name, Cell>,
    /// The function that it is a call of, unless `with()` or the like made it.
    pub lambda: Option<Rc<Lambda>>,
    pub dots: Option<Vec<Arg<Cell>>>,
    /// For each argument that the caller may have left out, a cell that holds R's `missing()`.
    pub missing: Vec<(Name, Cell)>,
    /// The cells that held lazy arguments at the call, until `settle` has looked at them.
    pub unsettled: Vec<Cell>,
}

impl Frame {
    pub fn missing_flag(&self, name: &str) -> Option<Cell> {
        self.missing.iter().find(|missing| &*missing.0 == name).map(|missing| missing.1)
    }

    /// The default of the argument with this name, if there is such an argument.
    pub fn default(&self, name: &str) -> Option<&Expr> {
        self.lambda
            .as_ref()?
            .formals
            .iter()
            .find(|formal| &*formal.0 == name)
            .map(|formal| &formal.1)
    }
}

/// An argument that has not been forced.
pub enum Thunk {
    Expr(Expr, Env),
    /// An element of a caller's `...`, which is forced at most once for all who were passed it.
    Shared(Cell),
    /// Evaluated ahead of a branch or loop, so that all paths can share the work. The value is
    /// right for as long as the cells that it was computed from keep their stamps.
    Early {
        value: Value,
        depends: Vec<(Cell, usize)>,
        lazy: Rc<Thunk>,
        used: std::cell::Cell<bool>,
    },
    /// It is being forced.
    Running,
}

/// A use of a cell's value.
#[derive(Clone, Copy)]
pub struct Read {
    pub cell: Cell,
    pub stamp: usize,
    /// False if the value only passed through a branch that might have replaced it.
    pub by_name: bool,
}

#[derive(Default)]
pub struct Store {
    pub frames: Vec<Frame>,
    /// Each cell's contents, and the frame that owns it.
    cells: Vec<(Contents, usize)>,
    trail: Vec<(Cell, Contents)>,
    pub reads: Vec<Read>,
    /// The cell of every assignment so far, undone or not. Their number is the clock.
    assignments: Vec<Cell>,
}

/// A moment to compare with, or go back to.
#[derive(Clone, Copy)]
pub struct Mark {
    trail: usize,
    cells: usize,
    pub frames: usize,
    pub reads: usize,
    pub clock: usize,
    pub vars: usize,
    pub depth: usize,
}

impl Mark {
    /// Whether the cell was made since.
    pub fn precedes(self, cell: Cell) -> bool {
        cell.0 >= self.cells
    }
}

/// A cell that changed since a mark, and what it holds now.
pub struct Change {
    pub cell: Cell,
    pub value: Value,
    /// It was assigned, and not merely forced.
    pub assigned: bool,
}

impl Store {
    pub fn new_frame(&mut self, parent: Env) -> usize {
        let (cells, missing, unsettled) = Default::default();
        self.frames.push(Frame { parent, cells, lambda: None, dots: None, missing, unsettled });
        self.frames.len() - 1
    }

    pub fn new_cell(&mut self, frame: usize, value: Value) -> Cell {
        self.cells.push((Contents { value, stamp: 0 }, frame));
        Cell(self.cells.len() - 1)
    }

    /// The frame's cell for a name, which starts unbound.
    pub fn cell(&mut self, frame: usize, name: &Name) -> Cell {
        self.frames[frame]
            .cells
            .get(name)
            .copied()
            .unwrap_or_else(|| self.bind(frame, name, Value::Unbound))
    }

    pub fn bind(&mut self, frame: usize, name: &Name, value: Value) -> Cell {
        let cell = self.new_cell(frame, value);
        self.frames[frame].cells.insert(name.clone(), cell);
        cell
    }

    pub fn owner(&self, cell: Cell) -> usize {
        self.cells[cell.0].1
    }

    pub fn get(&self, cell: Cell) -> &Value {
        &self.cells[cell.0].0.value
    }

    pub fn stamp(&self, cell: Cell) -> usize {
        self.cells[cell.0].0.stamp
    }

    pub fn set(&mut self, cell: Cell, value: Value) {
        self.assignments.push(cell);
        self.write(cell, Contents { value, stamp: self.assignments.len() });
    }

    /// Replaces a value by one that the program cannot tell from it.
    pub fn refine(&mut self, cell: Cell, value: Value) {
        self.write(cell, Contents { value, stamp: self.stamp(cell) });
    }

    pub fn apply(&mut self, change: Change) {
        let write = if change.assigned { Store::set } else { Store::refine };
        write(self, change.cell, change.value);
    }

    fn write(&mut self, cell: Cell, contents: Contents) {
        self.trail.push((cell, std::mem::replace(&mut self.cells[cell.0].0, contents)));
    }

    pub fn note_read(&mut self, cell: Cell, by_name: bool) {
        self.reads.push(Read { cell, stamp: self.stamp(cell), by_name });
    }

    /// The value of a lazy argument that was evaluated early, if that still holds.
    fn early<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        let Value::Thunk(thunk) = value else { return None };
        let Thunk::Early { value, depends, .. } = &**thunk else { return None };
        depends.iter().all(|&(cell, stamp)| self.stamp(cell) == stamp).then_some(value)
    }

    /// What a cell holds, seeing through an early evaluation that still holds and has been used.
    /// One that has not stays lazy, since what it depends on may change before its first use.
    pub fn peek(&self, cell: Cell) -> Value {
        let value = self.get(cell);
        let is_used = matches!(value, Value::Thunk(thunk)
            if matches!(&**thunk, Thunk::Early { used, .. } if used.get()));
        self.early(value).filter(|_| is_used).unwrap_or(value).clone()
    }

    /// Restores the cells that existed at the mark, and says how they had changed.
    pub fn undo(&mut self, mark: Mark) -> Vec<Change> {
        let mut originals: Vec<_> = self.trail.drain(mark.trail..).collect();
        originals.retain(|(cell, _)| self.owner(*cell) < mark.frames);
        originals.sort_by_key(|entry| entry.0);
        originals.dedup_by_key(|entry| entry.0);
        let mut changes = Vec::new();
        for (cell, original) in &originals {
            let (now, before) = (self.get(*cell), &original.value);
            if !now.is(self.early(before).unwrap_or(before)) && !now.is(before) {
                let assigned = self.stamp(*cell) != original.stamp;
                changes.push(Change { cell: *cell, value: now.clone(), assigned });
            }
        }
        for (cell, original) in originals {
            self.cells[cell.0].0 = original;
        }
        changes
    }

    /// The cells that existed at the mark, and were assigned on some path by this clock.
    pub fn assigned_between(&self, mark: Mark, clock: usize) -> Vec<Cell> {
        let mut cells = self.assignments[mark.clock..clock.max(mark.clock)].to_vec();
        cells.retain(|&cell| self.owner(cell) < mark.frames);
        cells.sort_unstable();
        cells.dedup();
        cells
    }

    /// The environment of R's in which a chain of frames ends.
    pub fn host_env(&self, mut env: Env) -> Object {
        loop {
            match env {
                Env::Frame(frame) => env = self.frames[frame].parent,
                Env::Host(object) => return object,
            }
        }
    }

    /// The frames from `env` outwards.
    pub fn chain(&self, env: Env) -> impl Iterator<Item = usize> {
        let frame = |env| if let Env::Frame(frame) = env { Some(frame) } else { None };
        std::iter::successors(frame(env), move |&inner| frame(self.frames[inner].parent))
    }
}

impl Context<'_> {
    pub fn mark(&self) -> Mark {
        Mark {
            trail: self.store.trail.len(),
            cells: self.store.cells.len(),
            frames: self.store.frames.len(),
            reads: self.store.reads.len(),
            clock: self.store.assignments.len(),
            vars: self.vars.len(),
            depth: self.depth(),
        }
    }

    pub fn variable(&mut self, name: &Name, env: Env) -> Res<Value> {
        self.lookup(name, env, false)
    }

    /// R's lookup. For a `function`, it passes over variables that hold anything else.
    pub fn lookup(&mut self, name: &Name, env: Env, function: bool) -> Res<Value> {
        let frame = match env {
            Env::Frame(frame) => frame,
            Env::Host(env) => return self.lookup_in_host(name, env, function),
        };
        let parent = self.store.frames[frame].parent;
        if function && !self.store.frames[frame].cells.contains_key(name) {
            return self.lookup(name, parent, function);
        }
        let cell = self.store.cell(frame, name);
        let passes_over = |value: &Value| match value {
            Value::Unbound => true,
            Value::Function(_) | Value::OneOf(_) => false,
            _ => function,
        };
        let resolve = |cx: &mut Self, value: Value| match value {
            Value::Empty => cx.fail(&format!("argument \"{name}\" is missing, with no default")),
            _ if passes_over(&value) => cx.lookup(name, parent, function),
            _ => Ok(value),
        };
        match self.force(cell)? {
            Value::OneOf(one) if one.options.iter().all(passes_over) => {
                self.lookup(name, parent, function)
            }
            Value::OneOf(one)
                if one.options.iter().any(|it| passes_over(it) || matches!(it, Value::Empty)) =>
            {
                self.split(&one, resolve)
            }
            value => resolve(self, value),
        }
    }

    fn lookup_in_host(&mut self, name: &Name, env: Object, function: bool) -> Res<Value> {
        let key = (env, name.clone(), function);
        if let Some(value) = self.globals.get(&key) {
            return Ok(value.clone());
        }
        let value = match self.host.lookup(env, name, function) {
            Some(Outcome::Value(object)) => self.import_as(object, Some(name), 0),
            Some(outcome) => return self.outcome(outcome),
            None if function => return self.fail(&format!("could not find function \"{name}\"")),
            None => return self.fail(&format!("object '{name}' not found")),
        };
        self.globals.insert(key, value.clone());
        Ok(value)
    }

    /// A cell's value, after evaluating it if it is a lazy argument.
    pub fn force(&mut self, cell: Cell) -> Res<Value> {
        self.store.note_read(cell, true);
        let is_lazy = |value: &Value| matches!(value, Value::Thunk(_));
        let value = match self.store.get(cell).clone() {
            Value::Thunk(thunk) => self.run_thunk(cell, &thunk)?,
            Value::OneOf(one) if one.options.iter().any(is_lazy) => {
                self.split(&one, |cx, option| match option {
                    Value::Thunk(thunk) => {
                        let value = cx.run_thunk(cell, &thunk)?;
                        cx.store.refine(cell, Value::OneOf(one.clone()));
                        Ok(value)
                    }
                    _ => Ok(option),
                })?
            }
            Value::Lost(reason) => return Err(self.obstacle(reason)),
            value => return Ok(value),
        };
        self.store.refine(cell, value.clone());
        Ok(value)
    }

    fn run_thunk(&mut self, cell: Cell, thunk: &Rc<Thunk>) -> Res<Value> {
        match &**thunk {
            Thunk::Expr(expr, env) => {
                self.store.refine(cell, Value::Thunk(Rc::new(Thunk::Running)));
                // The user's own argument is not part of the package function that forces it.
                let hidden = std::mem::take(&mut self.hidden_calls);
                let value = self.operand(expr, *env);
                self.hidden_calls = hidden;
                value
            }
            Thunk::Shared(shared) => self.force(*shared),
            Thunk::Early { value, depends, lazy, used } => {
                if self.store.early(&Value::Thunk(thunk.clone())).is_some() {
                    used.set(used.get() || !self.speculating);
                    depends.iter().for_each(|&(cell, _)| self.store.note_read(cell, true));
                    Ok(value.clone())
                } else if used.get() {
                    Err(self.obstacle(
                        "an argument is first used in a branch, and what it depends on changes later",
                    ))
                } else {
                    self.run_thunk(cell, lazy)
                }
            }
            Thunk::Running => self.fail("promise already under evaluation: recursive default argument reference or earlier problems?"),
        }
    }

    /// Evaluates the lazy arguments of the running functions early, where that has no effect.
    /// Otherwise one first used in a branch or a loop would be evaluated only on that path.
    pub fn settle(&mut self) {
        let frames: Vec<_> = self.stack.iter().map(|activation| activation.frame).collect();
        let cells: Vec<_> = frames
            .iter()
            .flat_map(|&frame| std::mem::take(&mut self.store.frames[frame].unsettled))
            .collect();
        for cell in cells {
            let Value::Thunk(lazy) = self.store.get(cell).clone() else { continue };
            if !matches!(*lazy, Thunk::Expr(..) | Thunk::Shared(_)) {
                continue;
            }
            let (mark, effects) = (self.mark(), self.effects);
            let speculating = std::mem::replace(&mut self.speculating, true);
            self.open_block(Vec::new());
            let result = self.run_thunk(cell, &lazy);
            self.speculating = speculating;
            let is_pure = self.store.undo(mark).iter().all(|change| change.cell == cell);
            let reads = self.store.reads.split_off(mark.reads);
            match result {
                Ok(value) if is_pure && self.effects == effects => {
                    self.merge_block();
                    let outer =
                        reads.iter().filter(|read| self.store.owner(read.cell) < mark.frames);
                    let mut depends: Vec<_> = outer.map(|read| (read.cell, read.stamp)).collect();
                    depends.sort_unstable();
                    depends.dedup();
                    let early = Thunk::Early { value, depends, lazy, used: false.into() };
                    self.store.refine(cell, Value::Thunk(Rc::new(early)));
                }
                _ => {
                    self.abandon(mark.depth);
                    self.effects = effects;
                }
            }
        }
    }

    /// Assigns to the variable with this name and cell. An argument is then no longer missing.
    pub fn assign_variable(&mut self, name: &str, cell: Cell, value: Value) {
        self.store.set(cell, value);
        if let Some(flag) = self.store.frames[self.store.owner(cell)].missing_flag(name) {
            let no = self.truth_value(false);
            self.store.set(flag, no);
        }
    }

    /// The elements of the `...` that is visible from `env`.
    pub fn dots(&mut self, env: Env) -> Res<Vec<Arg<Cell>>> {
        let dots = self.store.chain(env).find_map(|frame| self.store.frames[frame].dots.clone());
        dots.ok_or_else(|| {
            self.obstacle("`...` belongs to a function that was called before compiling")
        })
    }

    /// The cell that `name <<- value` assigns to.
    pub fn outer_cell(&mut self, name: &Name, frame: usize) -> Res<Cell> {
        let frames = self.store.chain(self.store.frames[frame].parent);
        let mut cells =
            frames.filter_map(|frame| self.store.frames[frame].cells.get(name).copied());
        let found = cells.find(|&cell| !matches!(self.store.get(cell), Value::Unbound));
        drop(cells);
        let is_unsure = |value: &Value| matches!(value, Value::OneOf(one) if one.options.iter().any(|it| it.is(&Value::Unbound)));
        found.filter(|&cell| !is_unsure(self.store.get(cell))).ok_or_else(|| {
            let reason = format!("it changes `{name}`, a variable outside the function");
            self.effect(&reason).mend("Return the value, or keep the variable inside the function.")
        })
    }
}
