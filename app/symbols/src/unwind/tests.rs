//! Unwinds constructed stacks through assembled code, for x86-64 and aarch64.

use std::process::Command;

use super::*;
use crate::{Architecture, Binary, ElfAddress, FrameAddress, RuntimeAddress};

const STACK: u64 = 0x7000_0000;
/// Function `n` of a test program starts at `TEXT + n * 0x100`.
const TEXT: u64 = 0x10000;

struct Program {
    binary: Binary,
    rule: Rule,
}

impl ExecutableMemory for Program {
    type Frame = u64;

    fn locate(&mut self, frame: FrameAddress) -> Option<(u64, &Rule)> {
        let RuntimeAddress(address) = frame.instruction();
        let function = address.checked_sub(TEXT).map(|at| at / 0x100).filter(|n| *n < 8)?;
        self.rule = self.binary.unwind_rule(ElfAddress(address), frame.kind, || None);
        Some((function, &self.rule))
    }

    fn unknown_caller(&mut self) -> Option<u64> {
        Some(u64::MAX)
    }

    fn is_return_address(&mut self, RuntimeAddress(address): RuntimeAddress) -> bool {
        self.binary.follows_call(ElfAddress(address))
    }
}

fn at(function: u64, offset: u64) -> u64 {
    TEXT + function * 0x100 + offset
}

fn assemble(target: &str, functions: &[&str]) -> Program {
    let directory = tempfile::tempdir().unwrap();
    let source = directory.path().join("code.s");
    let output = directory.path().join("code");
    let bodies = functions.iter().map(|body| format!(".p2align 8\n{}\n", body.replace(';', "\n")));
    std::fs::write(&source, format!(".globl _start\n_start:\n{}", String::from_iter(bodies)))
        .unwrap();
    let mut clang = Command::new("clang");
    clang.args(["-target", target, "-nostdlib", "-static", "-fuse-ld=lld"]);
    clang.arg(format!("-Wl,-Ttext={TEXT:#x}")).arg(&source).arg("-o").arg(&output);
    assert!(clang.status().expect("these tests need clang and lld").success());
    let binary = Binary::open(std::fs::File::open(output).unwrap()).unwrap();
    Program { binary, rule: Rule::OPAQUE }
}

/// `registers` are perf's numbers with their values, in rising order.
fn walk(
    program: &mut Program,
    registers: &[(u64, u64)],
    words: &[u64],
    chain: &[u64],
) -> (Vec<u64>, Ending) {
    let architecture = program.binary.architecture();
    let mask = registers.iter().map(|(number, _)| 1 << number).sum();
    let registers = Registers::from_perf(architecture, mask, registers.iter().map(|r| r.1));
    let stack: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let mut frames = Vec::new();
    let state = UserState { architecture, registers: registers.as_ref(), stack: &stack, chain };
    let ending = unwind(state, program, &mut frames);
    (frames, ending)
}

fn x86_64() -> Program {
    let program = assemble(
        "x86_64-linux-gnu",
        &[
            ".cfi_startproc; .cfi_undefined rip; call .; hlt; .cfi_endproc",
            // 1 keeps a frame pointer; its call returns to +9.
            ".cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16;
             mov %rsp, %rbp; .cfi_def_cfa_register rbp; call .; pop %rbp; .cfi_def_cfa rsp, 8;
             ret; .cfi_endproc",
            ".cfi_startproc; nop; ret; .cfi_endproc",
            // 3 finds its frame through an expression: the word at rbx + 8.
            ".cfi_startproc; .cfi_escape 0x0f, 3, 0x73, 8, 0x06; nop; ret; .cfi_endproc",
            "nop; mov $15, %rax; syscall",
            "nop; ret",
        ],
    );
    assert_eq!(program.binary.architecture(), Architecture::X86_64);
    program
}

fn x86_registers(frame_pointer: u64, program_counter: u64) -> [(u64, u64); 4] {
    [(1, STACK), (6, frame_pointer), (7, STACK), (8, program_counter)]
}

#[test]
fn a_leaf_without_a_frame_keeps_its_caller() {
    for leaf in [2, 5] {
        let stack = [at(1, 9), 0, at(0, 5)];
        let walked = walk(&mut x86_64(), &x86_registers(STACK + 8, at(leaf, 0)), &stack, &[]);
        assert_eq!(walked, (vec![leaf, 1, 0], Ending::Complete));
    }
}

#[test]
fn an_epilogue_has_already_restored_the_frame_pointer() {
    let stack = [at(1, 9), 0, at(0, 5)];
    let walked = walk(&mut x86_64(), &x86_registers(STACK + 8, at(1, 10)), &stack, &[]);
    assert_eq!(walked, (vec![1, 1, 0], Ending::Complete));
}

#[test]
fn expressions_are_evaluated() {
    let stack = [0, STACK + 32, 0, at(0, 5)];
    let walked = walk(&mut x86_64(), &x86_registers(0, at(3, 0)), &stack, &[]);
    assert_eq!(walked, (vec![3, 0], Ending::Complete));
}

#[test]
fn an_undescribed_signal_frame_leads_to_the_interrupted_instruction() {
    let mut stack = [0; 24];
    (stack[0], stack[21], stack[22], stack[23]) = (at(4, 1), STACK + 23 * 8, at(2, 0), at(0, 5));
    let walked = walk(&mut x86_64(), &x86_registers(0, at(2, 0)), &stack, &[]);
    assert_eq!(walked, (vec![2, 4, 2, 0], Ending::Complete));
}

#[test]
fn the_kernels_chain_continues_a_short_copy_only_where_it_joins() {
    let program = &mut x86_64();
    let stack = [at(1, 9), STACK + 0x1000, at(1, 9)];
    let chain = [at(2, 0), at(1, 9), at(1, 9), at(0, 5)];
    let registers = x86_registers(STACK + 8, at(2, 0));
    assert_eq!(walk(program, &registers, &stack, &chain), (vec![2, 1, 1, 1, 0], Ending::Complete));
    assert_eq!(walk(program, &registers, &stack, &[]), (vec![2, 1, 1], Ending::Truncated));

    // Function 3 keeps no frame pointer, so the chain says nothing of its caller.
    let registers = x86_registers(STACK + 0x1000, at(3, 0));
    assert_eq!(walk(program, &registers, &[0], &chain), (vec![3], Ending::Truncated));
}

#[test]
fn a_chain_alone_never_skips_a_caller_or_leaves_mapped_code() {
    let program = &mut x86_64();
    let mut follow = |chain: &[u64]| walk(program, &[], &[], chain);
    assert_eq!(follow(&[at(1, 4), at(1, 9), at(0, 5)]), (vec![1, 1, 0], Ending::Complete));
    assert_eq!(follow(&[at(2, 0), at(0, 5)]), (vec![2], Ending::Truncated));
    assert_eq!(follow(&[at(1, 4), 0xdead_beef, at(0, 5)]), (vec![1], Ending::Truncated));
}

fn aarch64() -> Program {
    assemble(
        "aarch64-linux-gnu",
        &[
            ".cfi_startproc; .cfi_undefined x30; bl .; brk 0; .cfi_endproc",
            // 1 signs its return address; its call returns to +16.
            ".cfi_startproc; hint 25; .cfi_negate_ra_state; stp x29, x30, [sp, -32]!;
             .cfi_def_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -24; mov x29, sp;
             bl .; ret; .cfi_endproc",
            ".cfi_startproc; nop; ret; .cfi_endproc",
            "nop; mov x8, 139; svc 0",
            "nop; bl .; nop; ret",
        ],
    )
}

#[test]
fn aarch64_follows_the_link_register_and_strips_signatures() {
    let registers = [(29, STACK), (30, at(1, 16)), (31, STACK), (32, at(2, 0))];
    let stack = [STACK + 32, at(1, 16) | 0x002a << 48, 0, 0, 0, at(0, 4) | 0x0017 << 48];
    let walked = walk(&mut aarch64(), &registers, &stack, &[]);
    assert_eq!(walked, (vec![2, 1, 1, 0], Ending::Complete));
}

#[test]
fn aarch64_code_without_rules_keeps_its_caller_whether_or_not_it_has_a_frame() {
    let caller = [0, at(0, 4), 0, 0];
    let framed = [&[STACK + 16, at(1, 16)][..], &caller].concat();
    for (link, stack) in [(at(1, 16), &caller[..]), (at(1, 16), &framed), (at(4, 8), &framed)] {
        let registers = [(29, STACK), (30, link), (31, STACK), (32, at(4, 8))];
        assert_eq!(walk(&mut aarch64(), &registers, stack, &[]), (vec![4, 1, 0], Ending::Complete));
    }
}

#[test]
fn aarch64_passes_through_signal_frames() {
    let registers = [(29, 0), (30, at(3, 4)), (31, STACK), (32, at(2, 0))];
    let mut stack = [0; 72];
    stack[39 + 30..].copy_from_slice(&[at(0, 4), STACK + 72 * 8, at(2, 4)]);
    let walked = walk(&mut aarch64(), &registers, &stack, &[]);
    assert_eq!(walked, (vec![2, 3, 2, 0], Ending::Complete));
}

#[test]
fn aarch64_uses_the_link_register_only_once() {
    let registers = [(29, 0), (30, at(2, 4)), (31, STACK), (32, at(2, 0))];
    assert_eq!(walk(&mut aarch64(), &registers, &[0], &[]), (vec![2, 2], Ending::Truncated));
}
