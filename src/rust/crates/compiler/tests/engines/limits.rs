//! Interrupts, the cap on memory, and misuse.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ergodic_compiler::ir::{Builder, Facts, Stmt, Type, UNBOUNDED};
use ergodic_compiler::{Code, Engine, Fault, MEMORY_LIMIT, Vectorising};

use super::{WAYS, assert_gives, call, executable, fixed, instance};

/// Loops with these counts, one inside another.
fn nest(b: &mut Builder, counts: &[i64]) {
    let Some((&count, inner)) = counts.split_first() else { return };
    let count = b.int(count);
    b.repeat(count, |b, _| nest(b, inner));
}

fn assert_interrupted(code: &Code) {
    for way in WAYS {
        let polls = AtomicUsize::new(0);
        let second = Arc::new(move || polls.fetch_add(1, Ordering::Relaxed) == 1);
        assert_eq!(
            call(&mut executable(code, way).instance(second), &[], 1),
            Err(Fault::Interrupted)
        );
    }
}

#[test]
fn long_loops_are_interrupted() {
    assert_interrupted(&fixed(0, 0, |b, _, _| nest(b, &[UNBOUNDED])));
    assert_interrupted(&fixed(0, 0, |b, _, _| nest(b, &[100; 8])));
}

#[test]
fn a_probe_does_not_absorb_an_interrupt() {
    assert_interrupted(&fixed(0, 0, |b, _, _| {
        b.open_block(Vec::new());
        nest(b, &[UNBOUNDED]);
        let (body, failed) = (b.close_block(), b.bound(Type::Bool, Facts::whole(0.0, 1.0)));
        b.push(Stmt::Probe { body, failed });
    }));
}

#[test]
#[should_panic(expected = "from the poll")]
fn a_panic_in_a_helper_reaches_the_caller() {
    let code = fixed(0, 0, |b, _, _| nest(b, &[UNBOUNDED]));
    let executable = executable(&code, (Engine::Native, Vectorising::Never));
    let _ = call(&mut executable.instance(Arc::new(|| panic!("from the poll"))), &[], 1);
}

#[test]
fn memory_is_capped_and_the_instance_lives_on() {
    let code = fixed(1, 0, |b, input, _| {
        let first = b.int(0);
        let len = b.load(input, first);
        let len = b.truncate(len);
        b.allocate(len);
    });
    for way in WAYS {
        let mut instance = instance(&code, way);
        for len in [(MEMORY_LIMIT / 8 + 1) as f64, f64::INFINITY] {
            assert_eq!(call(&mut instance, &[len], 1), Err(Fault::OutOfMemory));
            assert_eq!(call(&mut instance, &[1000.0], 1), Ok(Vec::new()));
        }
    }
}

#[test]
fn a_growing_buffer_keeps_its_contents() {
    let code = fixed(0, 1, |b, _, output| {
        let (first, count, zero) = (b.int(0), b.int(20_000), b.float(0.0));
        let buf = b.allocate(first);
        b.repeat(count, |b, i| {
            let (len, x) = (b.plus_int(i, 1), b.widen(i));
            b.push(Stmt::Grow { buf, len });
            b.store(buf, i, x);
        });
        let sum = b.fold(count, &[(zero, Facts::UNKNOWN)], |b, i, sum| {
            let x = b.load(buf, i);
            vec![b.add(sum[0], x)]
        });
        b.store(output, first, sum[0]);
    });
    assert_gives(&code, &[], 1, &Ok(vec![20_000.0 * 19_999.0 / 2.0]));
}

#[test]
#[should_panic(expected = "element 3")]
fn the_interpreter_checks_indices() {
    let code = fixed(0, 0, |b, _, _| {
        let (three, zero) = (b.int(3), b.float(0.0));
        let buf = b.allocate(three);
        b.store(buf, three, zero);
    });
    let _ = call(&mut instance(&code, WAYS[0]), &[], 1);
}

#[test]
#[should_panic(expected = "an input")]
fn slices_must_fit_the_signature() {
    let _ = call(&mut instance(&fixed(2, 0, |_, _, _| {}), WAYS[1]), &[1.0], 1);
}
