//! Cranelift's back end for this CPU, set up once in a process.

use std::sync::OnceLock;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Function, InstBuilder, Signature, Type, UserFuncName};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CodegenError, Context};

use super::pages::Pages;

/// Past this many instructions the careful register allocator, which is superlinear, is too slow.
const MAX_CAREFUL_INSTRUCTIONS: usize = 60_000;

pub struct Host {
    careful: OwnedTargetIsa,
    quick: OwnedTargetIsa,
    /// Takes a helper and its two arguments, and calls it with every register saved. A call that
    /// seldom runs goes through here, so that values around it need not be spilled.
    pub saving_call: Pages,
}

impl Host {
    /// `None` if the CPU is not one that we generate code for, or executable memory is refused.
    pub fn get() -> Option<&'static Host> {
        static HOST: OnceLock<Option<Host>> = OnceLock::new();
        HOST.get_or_init(Host::new).as_ref()
    }

    fn new() -> Option<Host> {
        if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            return None;
        }
        let (careful, quick) = (isa("backtracking")?, isa("single_pass")?);
        let is_supported = cfg!(target_arch = "aarch64") || has_flag(&*careful, "has_sse41");
        let saving_call = is_supported.then(|| assemble(saving_call(&*careful), &*careful))??;
        Some(Host { careful, quick, saving_call })
    }

    pub fn has_fma(&self) -> bool {
        cfg!(target_arch = "aarch64") || has_flag(&*self.careful, "has_fma")
    }

    /// The convention of `extern "C"`.
    pub fn convention(&self) -> CallConv {
        self.careful.default_call_conv()
    }

    pub fn assemble(&self, function: Function) -> Option<Pages> {
        let is_small = function.dfg.num_insts() <= MAX_CAREFUL_INSTRUCTIONS;
        assemble(function, if is_small { &*self.careful } else { &*self.quick })
    }
}

fn isa(register_allocator: &str) -> Option<OwnedTargetIsa> {
    let mut flags = settings::builder();
    for (name, value) in [
        // Programs arrive optimised. Cranelift would hoist constants out of loops, and spill them.
        ("opt_level", "none"),
        ("regalloc_algorithm", register_allocator),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
    ] {
        flags.set(name, value).expect("a setting of the pinned Cranelift");
    }
    cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()
}

fn has_flag(isa: &dyn TargetIsa, name: &str) -> bool {
    isa.isa_flags().iter().any(|flag| flag.name == name && flag.as_bool() == Some(true))
}

fn assemble(function: Function, isa: &dyn TargetIsa) -> Option<Pages> {
    let mut context = Context::for_function(function);
    match context.compile(isa, &mut ControlPlane::default()) {
        Ok(code) => {
            // Every call is to an address, so the code needs no linking.
            assert!(code.buffer.relocs().is_empty(), "a relocation in generated code");
            Pages::holding(code.code_buffer())
        }
        Err(error) => match error.inner {
            CodegenError::ImplLimitExceeded | CodegenError::CodeTooLarge => None,
            error => panic!("Cranelift refused a program: {error:?}"),
        },
    }
}

pub fn signature(convention: CallConv, params: &[Type], returns: &[Type]) -> Signature {
    let abi = |types: &[Type]| types.iter().copied().map(AbiParam::new).collect();
    Signature { params: abi(params), returns: abi(returns), call_conv: convention }
}

/// The convention under which a callee saves every register.
pub const SAVING: CallConv = CallConv::Patchable;

fn saving_call(isa: &dyn TargetIsa) -> Function {
    let own = signature(SAVING, &[I64; 3], &[]);
    let mut function = Function::with_name_signature(UserFuncName::default(), own);
    let callee = function.import_signature(signature(isa.default_call_conv(), &[I64; 2], &[]));
    let entry = function.dfg.make_block();
    let [helper, args @ ..] = [I64; 3].map(|ty| function.dfg.append_block_param(entry, ty));
    let mut cursor = FuncCursor::new(&mut function);
    cursor.insert_block(entry);
    cursor.ins().call_indirect(callee, helper, &args);
    cursor.ins().return_(&[]);
    function
}
