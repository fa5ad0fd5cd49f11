/* Which part of the translator reads which instruction. */
#include "translate/translator.h"

lanes tr_instruction(translator *t, const spv_op *op) {
    switch (op->code) {
    case SpvOpLoopMerge:
    case SpvOpSelectionMerge:
    case SpvOpLifetimeStart:
    case SpvOpLifetimeStop: return (lanes){0};
    case SpvOpUndef: return tr_value(t, op->result);
    case SpvOpVariable: return tr_variable(t, op);
    case SpvOpExtInst: return tr_builtin(t, op);
    case SpvOpDot: return tr_dot(t, op);
    case SpvOpAny:
    case SpvOpAll: return tr_any_or_all(t, op);

    case SpvOpCopyObject:
    case SpvOpBitcast:
    case SpvOpConvertPtrToU:
    case SpvOpConvertUToPtr:
    case SpvOpPtrCastToGeneric:
    case SpvOpGenericCastToPtr:
    case SpvOpSelect:
    case SpvOpVectorExtractDynamic:
    case SpvOpVectorInsertDynamic:
    case SpvOpVectorShuffle:
    case SpvOpCompositeConstruct:
    case SpvOpCompositeExtract:
    case SpvOpCompositeInsert:
    case SpvOpPtrEqual:
    case SpvOpPtrNotEqual: return tr_composite(t, op);

    case SpvOpLoad:
    case SpvOpStore:
    case SpvOpCopyMemory:
    case SpvOpCopyMemorySized:
    case SpvOpAccessChain:
    case SpvOpInBoundsAccessChain:
    case SpvOpPtrAccessChain:
    case SpvOpInBoundsPtrAccessChain: return tr_memory(t, op);

    case SpvOpControlBarrier:
    case SpvOpMemoryBarrier:
    case SpvOpGroupAsyncCopy:
    case SpvOpGroupWaitEvents: return tr_group(t, op);

    case SpvOpSatConvertSToU:
    case SpvOpSatConvertUToS: return tr_conversion(t, op);
    default: break;
    }
    if (op->code >= SpvOpConvertFToU && op->code <= SpvOpFConvert) return tr_conversion(t, op);
    if (op->code >= SpvOpAtomicLoad && op->code <= SpvOpAtomicXor) return tr_atomic(t, op);
    if (op->code >= SpvOpSampledImage && op->code <= SpvOpImageQuerySize) return tr_image(t, op);
    return tr_arithmetic(t, op);
}
