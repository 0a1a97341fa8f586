"""The witnesses in the records of faults, as cases."""

from memkind._driver import Memory
from memkind._quirks import Witness
from memkind.fuzz import cases
from memkind.fuzz.cases import Action, Case, Copy, Form, Mode, Operand, Scenario, Sequence, Step, Variant


def case_of(witness: Witness) -> Case:
    if witness.scenario:
        return Scenario(name=witness.scenario)
    if not witness.shape:
        return Sequence(
            (Step(Action.ALLOCATE, 0, Memory(witness.dst), witness.gpus[1]), Step(Action.CLASSIFY, 0))
        )
    shape, (current, dst_gpu, src_gpu) = witness.shape, witness.gpus
    padded = (32, 8, 1)[-len(shape) :]
    strides = witness.strides or padded
    reach, src_bytes = cases.reach(shape, strides, 1), max(len(cases.reach(shape, padded, 1)), 1)
    dst_bytes, offset = max(len(reach), 1) + witness.offset + witness.slack, witness.offset - reach.start
    dst = Operand(Memory(witness.dst), dst_bytes, offset, strides, dst_gpu, witness.null, witness.unmapped)
    src = Operand(Memory(witness.src), src_bytes + witness.src_offset, witness.src_offset, padded, src_gpu)
    plain = Copy(dst, src, shape, Mode(witness.mode), current)
    return cases.in_form(plain, Form(witness.form), map(Variant, witness.variants.split()))
