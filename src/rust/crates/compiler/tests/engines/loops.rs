//! Loops whose kernels need care, against the same loops in Rust.

use ergodic_compiler::ir::{Facts, Op, Site, Stmt, Type};
use ergodic_compiler::{Extent, Fault};

use super::{assert_gives, code, fixed};

fn counting(len: usize) -> Vec<f64> {
    (0..len).map(|i| i as f64).collect()
}

#[test]
fn a_matrix_multiplies_a_vector_and_its_transpose_the_result() {
    for (rows, columns) in [(5, 1), (61, 7), (1024, 10)] {
        let matrix: Vec<f64> = (0..rows * columns).map(|at| (at * at % 17) as f64 - 8.0).collect();
        let code = fixed(columns, columns, |b, input, output| {
            let (data, count, zero) =
                (b.constant_buffer(matrix[..].into()), b.int(rows as i64), b.float(0.0));
            let sums = b.fold(count, &vec![(zero, Facts::UNKNOWN); columns], |b, i, sums| {
                let (mut row, mut product) = (Vec::new(), zero);
                for k in 0..columns as i64 {
                    let (at, column) = (b.plus_int(i, k * rows as i64), b.int(k));
                    let (x, factor) = (b.load(data, at), b.load(input, column));
                    let term = b.mul(x, factor);
                    product = b.add(product, term);
                    row.push(x);
                }
                let terms: Vec<_> = row.into_iter().map(|x| b.mul(product, x)).collect();
                sums.iter().zip(terms).map(|(&sum, term)| b.add(sum, term)).collect()
            });
            for (k, sum) in sums.into_iter().enumerate() {
                let at = b.int(k as i64);
                b.store(output, at, sum);
            }
        });
        let product = |i| (0..columns).map(|k| matrix[i + k * rows] * k as f64).sum::<f64>();
        let expected =
            (0..columns).map(|k| (0..rows).map(|i| product(i) * matrix[i + k * rows]).sum());
        assert_gives(&code, &counting(columns), 1, &Ok(expected.collect()));
    }
}

#[test]
fn columns_swap_in_place_but_neighbours_are_taken_in_turn() {
    for swaps_columns in [true, false] {
        let code = code(Extent::per_row(2), Extent::per_row(2), |b, input, output| {
            let rows = b.emit(Op::Rows);
            let (len, gap) = (b.times_int(rows, 2), if swaps_columns { rows } else { b.int(1) });
            let copy = b.duplicate(input, len);
            b.repeat(rows, |b, i| {
                let j = b.add(i, gap);
                let (x, y) = (b.load(copy, i), b.load(copy, j));
                b.store(copy, i, y);
                b.store(copy, j, x);
            });
            b.repeat(len, |b, i| {
                let x = b.load(copy, i);
                b.store(output, i, x);
            });
        });
        for rows in [1, 16, 1001] {
            let mut expected = counting(2 * rows);
            (0..rows).for_each(|i| expected.swap(i, i + if swaps_columns { rows } else { 1 }));
            assert_gives(&code, &counting(2 * rows), rows, &Ok(expected));
        }
    }
}

#[test]
fn a_branch_guards_accesses_that_would_be_out_of_range() {
    let code = fixed(64, 64, |b, input, output| {
        let (count, len) = (b.int(1000), b.int(64));
        b.repeat(count, |b, i| {
            let is_inside = b.lt(i, len);
            let copy = |b: &mut ergodic_compiler::ir::Builder| {
                let x = b.load(input, i);
                let at = b.truncate(x);
                let gathered = b.load(input, at);
                b.store(output, i, gathered);
                Vec::new()
            };
            b.branch(is_inside, copy, |_| Vec::new());
        });
    });
    assert_gives(&code, &counting(64), 1, &Ok(counting(64)));
}

#[test]
fn the_first_element_to_fail_is_reported_unless_a_probe_catches_it() {
    for is_probed in [false, true] {
        let code = fixed(1000, 1, |b, input, output| {
            let (count, first) = (b.int(1000), b.int(0));
            b.open_block(Vec::new());
            b.repeat(count, |b, i| {
                let (x, at) = (b.load(input, i), b.widen(i));
                for (site, bad) in [(1, -1.0), (2, -2.0)] {
                    let bad = b.float(bad);
                    let ok = b.ne(x, bad);
                    b.check(ok, Site(site), vec![at, x]);
                }
            });
            let failed = if is_probed {
                let body = b.close_block();
                let failed = b.bound(Type::Bool, Facts::whole(0.0, 1.0));
                b.push(Stmt::Probe { body, failed });
                b.indicator(failed)
            } else {
                b.merge_block();
                b.float(0.0)
            };
            b.store(output, first, failed);
        });
        let mut input = counting(1000);
        assert_gives(&code, &input, 1, &Ok(vec![0.0]));
        (input[700], input[703], input[900]) = (-2.0, -1.0, -2.0);
        let fault = Fault::Raised { site: 2, values: vec![700.0, -2.0] };
        assert_gives(&code, &input, 1, &if is_probed { Ok(vec![1.0]) } else { Err(fault) });
    }
}
