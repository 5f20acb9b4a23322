//! Which programs can be run a block of rows at a time.

use ergodic_compiler::derive::row_wise;
use ergodic_compiler::ir::{Buf, Builder, Facts, Op, Site, Source, Storage, Var};
use ergodic_compiler::optimise::optimise;
use ergodic_compiler::{Extent, Signature};
use ergodic_math::Standard;

/// Two columns of states, the shared parameters, and the number of rows.
#[derive(Clone, Copy)]
struct Inputs {
    states: Buf,
    parameters: Buf,
    rows: Var,
}

/// `before` runs once. Each of the output's two columns of elements is its result plus `element`'s.
fn is_row_wise(
    before: impl FnOnce(&mut Builder, Inputs) -> Var,
    element: impl FnOnce(&mut Builder, Inputs, Var) -> Var,
) -> bool {
    let mut b = Builder::new(Vec::new(), false);
    let [states, parameters, output] = [Storage::Input(0), Storage::Input(1), Storage::Output]
        .map(|storage| b.buffer(storage, Facts::UNKNOWN));
    let inputs = Inputs { states, parameters, rows: b.emit(Op::Rows) };
    let (shared, len) = (before(&mut b, inputs), b.times_int(inputs.rows, 2));
    let own = b.tabulate(len, |b, index| element(b, inputs, index));
    b.repeat(len, |b, index| {
        let own = b.load(own, index);
        let value = b.add(own, shared);
        b.store(output, index, value);
    });
    let inputs = vec![Extent::per_row(2), Extent::fixed(3)];
    row_wise(&optimise(b.finish()), &Signature { inputs, output: Extent::per_row(2) })
}

fn first_parameter(b: &mut Builder, inputs: Inputs) -> Var {
    let first = b.int(0);
    b.load(inputs.parameters, first)
}

fn own_state(b: &mut Builder, inputs: Inputs, index: Var) -> Var {
    b.load(inputs.states, index)
}

fn draw(b: &mut Builder) -> Var {
    let consumes = b.bool(true);
    b.draw(Source::Standard(Standard::Normal), vec![consumes], Facts::UNKNOWN)
}

#[test]
fn a_row_may_use_its_own_columns_and_draws() {
    assert!(is_row_wise(first_parameter, own_state));
    assert!(is_row_wise(first_parameter, |b, _, _| draw(b)));
    assert!(is_row_wise(first_parameter, |b, inputs, index| {
        let row = b.rem(index, inputs.rows);
        let second = b.add(row, inputs.rows);
        b.load(inputs.states, second)
    }));
}

#[test]
fn nothing_may_come_from_other_rows() {
    let first_state = |b: &mut Builder, inputs: Inputs| {
        let first = b.int(0);
        b.load(inputs.states, first)
    };
    let total = |b: &mut Builder, inputs: Inputs| {
        let zero = b.float(0.0);
        b.fold(inputs.rows, &[(zero, Facts::UNKNOWN)], |b, index, total| {
            let state = b.load(inputs.states, index);
            vec![b.add(total[0], state)]
        })[0]
    };
    assert!(!is_row_wise(first_state, own_state));
    assert!(!is_row_wise(total, own_state));
    assert!(!is_row_wise(|b, _| draw(b), own_state));
    assert!(!is_row_wise(first_parameter, |b, inputs, index| {
        let next = b.plus_int(index, 1);
        let wrapped = b.rem(next, inputs.rows);
        b.load(inputs.states, wrapped)
    }));
}

#[test]
fn nothing_may_depend_on_the_number_of_rows_or_of_a_row() {
    assert!(!is_row_wise(|b, inputs| b.widen(inputs.rows), own_state));
    assert!(!is_row_wise(first_parameter, |b, _, index| b.widen(index)));
    assert!(!is_row_wise(first_parameter, |b, inputs, index| {
        let len = b.int(3);
        let recycled = b.rem(index, len);
        b.load(inputs.parameters, recycled)
    }));
    let several = |b: &mut Builder, inputs: Inputs| {
        let one = b.int(1);
        let ok = b.lt(one, inputs.rows);
        b.check(ok, Site(0), Vec::new());
        b.float(0.0)
    };
    assert!(!is_row_wise(several, own_state));
}
