#include "core/pass/open_pair.h"

#include <algorithm>

#include "base/text.h"
#include "core/limits.h"
#include "core/options/rules.h"
#include "core/sources/factories.h"

namespace tensorcmp {
namespace {

using Header = std::shared_ptr<const v1::Pair>;

struct ThirdOperand {
  Role role;
  v1::ErrorReason fault;
  const char *rule, *what;
};

constexpr auto kThirdOperands = std::to_array<ThirdOperand>({
    {kBound, v1::ERROR_REASON_BOUND, "the rule dot-product or tosa",
     "the same operation run on absolute values"},
    {kBaseline, v1::ERROR_REASON_BASELINE, "the rule auto or baseline", "a known-good run"},
});

absl::Status CheckName(std::string_view name) {
  if (name.size() <= kMaxNameBytes) return absl::OkStatus();
  return Invalid("it has ", name.size(), " bytes; the limit is ", kMaxNameBytes);
}

absl::StatusOr<CheckedOptions> CheckPairOptions(const v1::Options& options,
                                                const CheckedOptions& request) {
  TENSORCMP_ASSIGN_OR_RETURN(CheckedOptions checked,
                             CheckOptions(options, request.has_total_gates));
  if (checked.total_gates.empty()) return checked;
  return Invalid("a gate on total judges the whole request; move it to the request's options");
}

absl::Status PrepareMask(const v1::Operand& message, OpenPair& pair) {
  OpenedOperand& mask = *pair.operands[kMask];
  const Dims& shape = pair.operands[kExpected]->shape;
  if (message.has_quantization()) return Invalid("it cannot be quantized");
  TENSORCMP_RETURN_IF_ERROR(CheckMask(mask.type, mask.shape, shape));
  pair.types.Add(kMask, DType::kBool);
  if (mask.source != nullptr) {
    TENSORCMP_ASSIGN_OR_RETURN(mask.source,
                               MakeMaskSource(mask.source, mask.type, mask.shape, shape));
  } else if (mask.type != DType::kBool || mask.shape != shape) {
    return Invalid("a streamed mask must be bool, of the shape ", DimsText(shape),
                   "; expand it chunk by chunk, or send it as data");
  }
  return absl::OkStatus();
}

// Returns whether the pair can go on.
bool OpenAll(const Header& header, const LocalSources& local, OperandOpener& opener, OpenPair& pair,
             v1::Summary& summary) {
  const ByRole<const v1::Operand*> messages = OperandsOf(*header);
  for (int role = 0; role < kRoleCount; ++role) {
    if (!HasOperand(*header, role) || messages[role]->has_missing()) continue;
    absl::StatusOr<OpenedOperand> operand =
        opener.Open(*messages[role], header, role == kMask ? DType::kBool : DType::kF64);
    if (!OkOrSetError(summary, operand.status(), OperandOpener::FaultOf(*messages[role]),
                      kRoleNames[role])) {
      return false;
    }
    if (local[role] != nullptr) {
      operand->source = local[role];
      operand->route = v1::ROUTE_IN_PROCESS;
    }
    SetRoute(summary, role, operand->route);
    if (role < kTensorRoles) pair.types.Add(role, operand->type);
    pair.operands[role] = *std::move(operand);
  }
  for (const Role side : kSides) {
    if (!pair.operands[side] || !messages[side]->has_quantization()) continue;
    const absl::Status status =
        PrepareScales(side, messages[side]->quantization(), pair.operands, pair.types);
    if (!OkOrSetError(summary, status, v1::ERROR_REASON_OPERAND, kRoleNames[side])) return false;
  }
  if (pair.operands[kMask] && pair.operands[kExpected] &&
      !OkOrSetError(summary, PrepareMask(header->mask(), pair), v1::ERROR_REASON_MASK,
                    kRoleNames[kMask])) {
    return false;
  }
  for (int role = 0; role < kRoleCount; ++role) {
    if (pair.operands[role] && pair.operands[role]->source != nullptr) {
      pair.memory[role] = pair.operands[role]->source->memory();
    }
  }
  return std::ranges::all_of(kThirdOperands, [&](const ThirdOperand& third) {
    return !messages[third.role]->has_quantization() ||
           OkOrSetError(summary, Invalid("it cannot be quantized"), third.fault,
                        kRoleNames[third.role]);
  });
}

void DescribeOperands(const OpenedOperands& operands, v1::Summary& summary) {
  const auto &actual = operands[kActual], &expected = operands[kExpected];
  if (expected) {
    summary.set_expected_dtype(ToWire(Unpacked(expected->type)));
    summary.set_expected_quantized(operands[kExpectedScale].has_value());
    summary.mutable_shape()->mutable_dims()->Assign(expected->shape.begin(), expected->shape.end());
  }
  if (!actual) return;
  summary.set_actual_dtype(ToWire(Unpacked(actual->type)));
  summary.set_actual_quantized(operands[kActualScale].has_value());
  if (!expected || actual->shape != expected->shape) {
    summary.mutable_actual_shape()->mutable_dims()->Assign(actual->shape.begin(),
                                                           actual->shape.end());
  }
}

absl::Status CheckThird(const ThirdOperand& third, const v1::Pair& header, const OpenPair& pair) {
  const std::optional<OpenedOperand>& operand = pair.operands[third.role];
  const std::string_view name = kRoleNames[third.role];
  const RuleInfo& rule = RuleOf(pair.plan.in_force);
  if (rule.third != third.role) {
    if (!operand) return absl::OkStatus();
    return Invalid("only ", third.rule, " uses a ", name, "; choose that rule, or leave the ", name,
                   " out");
  }
  if (!operand && rule.needs_third) {
    return Invalid("it has no ", name, "; the rule ", rule.name, " needs ", third.what);
  }
  if (!operand) {
    return HasOperand(header, third.role)
               ? Invalid("it has no ", name, ", though one was given for the run")
               : absl::OkStatus();
  }
  const Dims& shape = pair.operands[kExpected]->shape;
  if (operand->shape != shape) {
    return Invalid("the ", name, " has the shape ", DimsText(operand->shape),
                   "; it must have expected's, ", DimsText(shape));
  }
  if (third.role != kBaseline || !pair.types.is_scaled()) return absl::OkStatus();
  // Read without their scale, the stored values would be far off, and so allow anything.
  if (IsFloat(operand->type) && Info(operand->type).bits > 8) return absl::OkStatus();
  return Invalid("beside a quantized tensor the baseline must hold dequantized values, not ",
                 Info(operand->type).name);
}

absl::Status FindRows(const Dims& shape, Logits& logits) {
  if (logits.top_k == 0) return absl::OkStatus();
  if (shape.empty()) return Invalid("logits takes the last axis as scores, and a scalar has none");
  logits.row_length = shape.back();
  return absl::OkStatus();
}

void Fail(v1::Reason reason, v1::Summary& summary) {
  summary.set_verdict(v1::VERDICT_FAIL);
  summary.add_reasons(reason);
}

void MakeReady(const v1::Pair& header, const CheckedOptions& request_options, Precedence precedence,
               OpenPair& pair, v1::Summary& summary) {
  std::optional<absl::StatusOr<CheckedOptions>> own;
  if (header.has_options() && precedence == Precedence::kHeader) {
    own = CheckPairOptions(header.options(), request_options);
  }
  if (own && !OkOrSetError(summary, own->status(), v1::ERROR_REASON_OPTIONS, "options")) return;
  if (!pair.operands[kActual] || !pair.operands[kExpected])
    return Fail(v1::REASON_MISSING, summary);

  absl::StatusOr<PairPlan> plan = MakePlan(own ? **own : request_options, pair.types);
  if (!OkOrSetError(summary, plan.status(), v1::ERROR_REASON_OPTIONS)) return;
  pair.plan = *std::move(plan);
  for (const Role side : kSides) {
    const v1::Quantization& message = OperandsOf(header)[side]->quantization();
    if (!message.has_global_scale()) continue;
    pair.plan.plan.general.scalings[side].global_scale = message.global_scale();
  }
  *summary.mutable_options() = pair.plan.in_force;
  for (const ThirdOperand& third : kThirdOperands) {
    if (!OkOrSetError(summary, CheckThird(third, header, pair), third.fault)) return;
  }
  if (summary.has_actual_shape()) return Fail(v1::REASON_SHAPE, summary);
  const absl::Status rows = FindRows(pair.operands[kExpected]->shape, pair.plan.plan.logits);
  if (!OkOrSetError(summary, rows, v1::ERROR_REASON_OPTIONS)) return;
  if (pair.plan.in_force.check_dtype() && !HaveSameType(pair.types))
    Fail(v1::REASON_DTYPE, summary);
}

}  // namespace

v1::Error PairError(std::string_view name, std::string_view field, const absl::Status& status,
                    v1::ErrorReason reason) {
  v1::Error error;
  error.set_code(status.raw_code());
  error.set_reason(reason);
  error.set_field(field);
  error.set_message(absl::StrCat("tensor ", Quoted(name), ": ", field, field.empty() ? "" : ": ",
                                 Printable(status.message())));
  return error;
}

bool OkOrSetError(v1::Summary& summary, const absl::Status& status, v1::ErrorReason reason,
                  std::string_view field) {
  if (status.ok()) return true;
  summary.set_verdict(v1::VERDICT_ERROR);
  *summary.mutable_error() = PairError(summary.name(), field, status, reason);
  return false;
}

OpenPair::OpenPair(const Header& header, const LocalSources& local, OperandOpener& opener,
                   const CheckedOptions& request_options, v1::Summary& summary,
                   Precedence precedence)
    : wants_partial(header->wants_partial()) {
  summary.set_pair_id(header->pair_id());
  summary.set_name(CutUtf8(header->name(), kMaxNameBytes));
  if (!OkOrSetError(summary, CheckName(header->name()), v1::ERROR_REASON_LIMIT, "name") ||
      !OpenAll(header, local, opener, *this, summary)) {
    return;
  }
  DescribeOperands(operands, summary);
  if (operands[kExpected]) element_count = operands[kExpected]->count;
  MakeReady(*header, request_options, precedence, *this, summary);
}

}  // namespace tensorcmp
