//! An ELF's Thumb-2 code, disassembled.

use std::ops::Range;

use capstone::arch::arm::{ArchExtraMode, ArchMode, ArmCC, ArmInsn, ArmOperandType, ArmReg};
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode, DetailsArchInsn};
use capstone::{Capstone, Insn, RegId};

use super::Elf;
use crate::Address;
use crate::firmware::Location;

/// A function's symbol. What was inlined into it is a part of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// Its name, demangled.
    pub name: String,
    /// Its addresses.
    pub code: Range<Address>,
    /// The line that it starts on.
    pub location: Option<Location>,
}

/// Where the core goes after an instruction that passes its condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// To the instruction after it.
    Next,
    /// To this address.
    Jump(Address),
    /// To this address, and later back.
    Call(Address),
    /// Through a table, within the function.
    Switch,
    /// To an address in a register or in memory.
    IndirectJump,
    /// The same, and later back.
    IndirectCall,
    /// Back to the caller, or out of an exception.
    Return,
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// Where it is.
    pub address: Address,
    size: u8,
    /// What it does to the PC.
    pub flow: Flow,
    /// Whether it can fail a condition.
    pub is_conditional: bool,
    /// Its function's place in [`Program::functions`].
    pub function: Option<usize>,
    /// Its assembly text.
    pub text: String,
}

impl Instruction {
    /// The address after it.
    pub fn end(&self) -> Address {
        Address(self.address.0.wrapping_add(self.size.into()))
    }
}

/// All instructions and functions of a firmware, in order of address.
#[derive(Clone, Debug, Default)]
pub struct Program {
    instructions: Vec<Instruction>,
    functions: Vec<Function>,
}

impl Program {
    /// Without symbols, code cannot be told from data, so every halfword is taken for the start
    /// of an instruction that may be conditional.
    pub fn of(elf: &Elf) -> Self {
        let mut program = Self { instructions: Vec::new(), functions: elf.functions.clone() };
        let builder = Capstone::new().arm().mode(ArchMode::Thumb).detail(true);
        let Ok(capstone) =
            builder.extra_mode([ArchExtraMode::MClass, ArchExtraMode::V8].into_iter()).build()
        else {
            return program;
        };
        for segment in &elf.thumb {
            let mut offset = 0;
            while let Some(code) = segment.bytes.get(offset..).filter(|code| code.len() >= 2) {
                let address = u64::from(segment.address.0) + offset as u64;
                // It stops at the first halfword that is no instruction, which is stepped over.
                let count = if elf.has_symbols { code.len() } else { 1 };
                let Ok(found) = capstone.disasm_count(code, address, count) else { break };
                let read = found.iter().filter_map(|instruction| read(&capstone, instruction));
                program.instructions.extend(read.map(|read| Instruction {
                    is_conditional: read.is_conditional || !elf.has_symbols,
                    ..read
                }));
                if elf.has_symbols {
                    offset += found.iter().map(Insn::len).sum::<usize>();
                }
                offset += 2;
            }
        }
        program.instructions.sort_by_key(|instruction| instruction.address);
        program.instructions.dedup_by_key(|instruction| instruction.address);
        for instruction in &mut program.instructions {
            let after = program
                .functions
                .partition_point(|function| function.code.start <= instruction.address);
            instruction.function = after
                .checked_sub(1)
                .filter(|&index| program.functions[index].code.contains(&instruction.address));
        }
        program
    }

    /// Its instructions.
    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    /// Its functions. Of several names for the same code, one is kept.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The place of the instruction that starts at `address`.
    pub fn index_of(&self, address: Address) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }

    /// The instructions by which the core can leave a function for good.
    pub fn exits(&self, function: &Function) -> Vec<Address> {
        let leaves = |instruction: &&Instruction| match instruction.flow {
            Flow::Jump(target) => !function.code.contains(&target),
            flow => matches!(flow, Flow::Return | Flow::IndirectJump),
        };
        let own = self
            .instructions
            .iter()
            .filter(|instruction| function.code.contains(&instruction.address));
        own.filter(leaves).map(|instruction| instruction.address).collect()
    }
}

fn read(capstone: &Capstone, instruction: &Insn<'_>) -> Option<Instruction> {
    use ArmInsn::*;
    let detail = capstone.insn_detail(instruction).ok()?;
    let detail = detail.arch_detail();
    let operands: Vec<_> = detail.arm()?.operands().map(|operand| operand.op_type).collect();
    let is = |ids: &[ArmInsn]| ids.iter().any(|&id| id as u32 == instruction.id().0);
    let [pc, lr, sp] =
        [ArmReg::ARM_REG_PC, ArmReg::ARM_REG_LR, ArmReg::ARM_REG_SP].map(|id| RegId(id as u16));
    let register = ArmOperandType::Reg;
    let flow = match operands[..] {
        [.., ArmOperandType::Imm(target)] if is(&[ARM_INS_B, ARM_INS_CBZ, ARM_INS_CBNZ]) => {
            Flow::Jump(Address(target as u32))
        }
        [ArmOperandType::Imm(target)] if is(&[ARM_INS_BL]) => Flow::Call(Address(target as u32)),
        _ if is(&[ARM_INS_BLX]) => Flow::IndirectCall,
        _ if is(&[ARM_INS_TBB, ARM_INS_TBH]) => Flow::Switch,
        _ if is(&[ARM_INS_POP]) && operands.contains(&register(pc)) => Flow::Return,
        [ref base, ..] if is(&[ARM_INS_LDM, ARM_INS_LDMDB]) && operands.contains(&register(pc)) => {
            if *base == register(sp) {
                Flow::Return
            } else {
                Flow::IndirectJump
            }
        }
        [ref target] if is(&[ARM_INS_BX]) => {
            if *target == register(lr) {
                Flow::Return
            } else {
                Flow::IndirectJump
            }
        }
        [ref to, ref from, ..]
            if *to == register(pc) && is(&[ARM_INS_LDR, ARM_INS_MOV, ARM_INS_ADD]) =>
        {
            match from {
                ArmOperandType::Mem(memory) if memory.base() == sp => Flow::Return,
                ArmOperandType::Mem(memory) if memory.index().0 != 0 => Flow::Switch,
                _ if *from == register(lr) => Flow::Return,
                _ if is(&[ARM_INS_ADD]) => Flow::Switch,
                _ => Flow::IndirectJump,
            }
        }
        _ => Flow::Next,
    };
    let has_condition = !matches!(detail.arm()?.cc(), ArmCC::ARM_CC_AL | ArmCC::ARM_CC_INVALID);
    let text = format!("{} {}", instruction.mnemonic()?, instruction.op_str().unwrap_or_default());
    Some(Instruction {
        address: Address(instruction.address() as u32),
        size: instruction.len() as u8,
        flow,
        is_conditional: has_condition || is(&[ARM_INS_CBZ, ARM_INS_CBNZ, ARM_INS_IT]),
        function: None,
        text: text.trim_end().into(),
    })
}
