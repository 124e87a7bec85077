#include "core/pair_run.h"

#include <algorithm>
#include <bit>

#include "core/elements.h"
#include "core/summary.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

absl::Status CheckName(std::string_view name) {
  if (name.size() <= kMaxNameBytes) return absl::OkStatus();
  return Invalid("it has ", name.size(), " bytes; the limit is ", kMaxNameBytes);
}

absl::StatusOr<CheckedOptions> CheckPairOptions(const v1::Options& options) {
  TENSORCMP_ASSIGN_OR_RETURN(CheckedOptions checked, CheckOptions(options));
  if (checked.total_gates.empty()) return checked;
  return Invalid("a gate on total judges the whole request; move it to the request's options");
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

PairRun::PairRun(const std::shared_ptr<const v1::Pair>& header, const LocalSources& local,
                 Opener& opener, const CheckedOptions& request_options, int64_t max_listed) {
  name_ = CutUtf8(header->name(), kMaxNameBytes);
  summary_.set_pair_id(header->pair_id());
  summary_.set_name(name_);
  if (Holds(CheckName(header->name()), v1::ERROR_REASON_LIMIT, "name")) {
    Prepare(header, local, opener, request_options);
  }
  if (!is_settled()) Start(max_listed);
  if (is_complete()) CloseSources();
}

bool PairRun::OpenOperandsOf(const std::shared_ptr<const v1::Pair>& header,
                             const LocalSources& local, Opener& opener, OperandTypes& types) {
  const ByRole<const v1::Operand*> messages = OperandsOf(*header);
  for (int role = 0; role < kRoleCount; ++role) {
    if (!HasOperand(*header, role) || messages[role]->has_missing()) continue;
    absl::StatusOr<OpenOperand> operand = opener.Open(*messages[role], header);
    if (!Holds(operand.status(), Opener::FaultOf(*messages[role]), kRoleNames[role])) return false;
    if (local[role] != nullptr) {
      operand->source = local[role];
      operand->route = v1::ROUTE_IN_PROCESS;
    }
    SetRoute(summary_, role, operand->route);
    types.of[role] = operand->type;
    operands_[role] = *std::move(operand);
  }
  if (operands_[kBound]) types.count = kTensorRoles;
  for (const Role side : kSides) {
    if (!operands_[side] || !messages[side]->has_quantization()) continue;
    const absl::Status status =
        PrepareScales(side, messages[side]->quantization(), operands_, types);
    if (!Holds(status, v1::ERROR_REASON_OPERAND, kRoleNames[side])) return false;
  }
  for (int role = 0; role < kRoleCount; ++role) {
    if (operands_[role] && operands_[role]->source != nullptr) {
      memory_[role] = operands_[role]->source->memory();
    }
  }
  return !header->bound().has_quantization() ||
         Holds(Invalid("it cannot be quantized"), v1::ERROR_REASON_BOUND, kRoleNames[kBound]);
}

void PairRun::Prepare(const std::shared_ptr<const v1::Pair>& header, const LocalSources& local,
                      Opener& opener, const CheckedOptions& request_options) {
  OperandTypes types;
  if (!OpenOperandsOf(header, local, opener, types)) return;
  DescribeOperands();

  std::optional<absl::StatusOr<CheckedOptions>> own;
  if (header->has_options()) own = CheckPairOptions(header->options());
  if (own && !Holds(own->status(), v1::ERROR_REASON_OPTIONS, "options")) return;
  if (!operands_[kActual] || !operands_[kExpected]) return Fail(v1::REASON_MISSING);

  absl::StatusOr<PairPlan> plan = MakePlan(own ? **own : request_options, types);
  if (!Holds(plan.status(), v1::ERROR_REASON_OPTIONS)) return;
  plan_ = *std::move(plan);
  for (const Role side : kSides) {
    const v1::Operand& operand = side == kActual ? header->actual() : header->expected();
    if (!operand.quantization().has_global_scale()) continue;
    plan_.plan.general.scalings[side].global_scale = operand.quantization().global_scale();
  }
  *summary_.mutable_options() = plan_.in_force;
  if (!Holds(CheckBound(plan_.in_force), v1::ERROR_REASON_BOUND)) return;
  if (summary_.has_actual_shape()) return Fail(v1::REASON_SHAPE);
  if (plan_.in_force.check_dtype() && !AreOfOneType(types)) {
    return Fail(v1::REASON_DTYPE);
  }
}

void PairRun::DescribeOperands() {
  const auto &actual = operands_[kActual], &expected = operands_[kExpected];
  if (expected) {
    summary_.set_expected_dtype(ToWire(Unpacked(expected->type)));
    summary_.set_expected_quantized(operands_[kExpectedScale].has_value());
    summary_.mutable_shape()->mutable_dims()->Assign(expected->shape.begin(),
                                                     expected->shape.end());
    element_count_ = expected->count;
  }
  if (!actual) return;
  summary_.set_actual_dtype(ToWire(Unpacked(actual->type)));
  summary_.set_actual_quantized(operands_[kActualScale].has_value());
  if (!expected || actual->shape != expected->shape) {
    summary_.mutable_actual_shape()->mutable_dims()->Assign(actual->shape.begin(),
                                                            actual->shape.end());
  }
}

absl::Status PairRun::CheckBound(const v1::Options& options) const {
  const auto& bound = operands_[kBound];
  if (options.rule() != v1::RULE_DOT_PRODUCT) {
    return bound
               ? Invalid("only dot-product uses a bound; choose that rule, or leave the bound out")
               : absl::OkStatus();
  }
  if (!bound) {
    return Invalid("it has no bound; dot-product needs the same operation run on absolute values");
  }
  if (std::ranges::equal(bound->shape, summary_.shape().dims())) return absl::OkStatus();
  return Invalid("the bound has the shape ", DimsText(bound->shape), "; it must have expected's, ",
                 DimsText(summary_.shape().dims()));
}

void PairRun::Start(int64_t max_listed) {
  tally_ = std::make_unique<Tally>(plan_.plan, std::min(ListLimit(plan_.in_force), max_listed));
  const OperandTypes& types = plan_.plan.types;
  ByRole<bool> is_streamed{};
  for (int role = 0; role < kRoleCount; ++role) {
    is_streamed[role] = types.Has(role) && operands_[role]->source == nullptr;
  }
  if (is_streamed != ByRole<bool>{}) {
    retiler_ = std::make_unique<Retiler>(types, is_streamed, element_count_);
  } else if (element_count_ > 0) {
    ready_.push_back({.count = element_count_});
  }
}

void PairRun::CloseSources() {
  for (std::optional<OpenOperand>& operand : operands_) operand.reset();
}

// In bytes times kResidentDiscount.
int64_t PairRun::ElementWeight() const {
  int64_t weight =
      tally_->wanted() > kMismatchesPerMessage ? sizeof(Element) * kResidentDiscount : 0;
  for (int role = 0; role < kRoleCount; ++role) {
    if (!plan_.plan.types.Has(role)) continue;
    const Source* source = operands_[role]->source.get();
    const bool in_place = source != nullptr && source->address() != nullptr;
    const int64_t discount = memory_[role].is_host() ? kHostDiscount : kResidentDiscount;
    weight += plan_.plan.types.Bytes(role, kResidentDiscount / (in_place ? discount : 1));
  }
  return weight;
}

void PairRun::Feed(const std::shared_ptr<const v1::Chunk>& chunk) {
  if (is_complete()) return;
  absl::StatusOr<std::vector<Piece>> pieces = retiler_->Add(chunk);
  if (Holds(pieces.status(), v1::ERROR_REASON_CHUNK)) ready_ = *std::move(pieces);
}

void PairRun::EndChunks() {
  if (is_complete()) return;
  Holds(Invalid("its chunks ended after ", retiler_->received(), " of ", element_count_,
                " elements; send them all before the next header or finish"),
        v1::ERROR_REASON_CHUNK);
}

bool PairRun::QueueNext(Backend& backend, Batch& batch) {
  if (is_settled() || ready_.empty()) return false;
  const Piece& piece = ready_.front();
  const OperandTypes& types = plan_.plan.types;
  const int64_t weight = ElementWeight();
  const auto largest =
      static_cast<int64_t>(std::bit_floor<uint64_t>(kBatchBytes * kResidentDiscount / weight));

  Span span{
      tally_.get(), queued_, std::min(piece.first + piece.count - queued_, largest), {}, memory_};
  for (int role = 0; role < kRoleCount; ++role) {
    if (!types.Has(role)) continue;
    const Source* source = operands_[role]->source.get();
    if (source == nullptr) {
      span.data[role] = piece.data[role] + types.Bytes(role, queued_ - piece.first);
      continue;
    }
    absl::StatusOr<Bytes> bytes =
        source->ReadOn(backend, types.Stored(role, span.first), types.Stored(role, span.count));
    if (!Holds(bytes.status(), v1::ERROR_REASON_READ, kRoleNames[role])) return false;
    span.data[role] = bytes->data;
    batch.leases.push_back(std::move(bytes->lease));
  }
  for (int role = 0; role < kRoleCount; ++role) {
    if (!types.Has(role)) continue;
    batch.bytes_by_route[operands_[role]->route] += types.Bytes(role, span.count);
  }
  batch.leases.push_back(piece.lease);
  batch.spans.push_back(span);
  batch.elements += span.count;
  batch.bytes += span.count * weight / kResidentDiscount;
  queued_ += span.count;
  if (queued_ == piece.first + piece.count) ready_.erase(ready_.begin());
  if (is_complete()) CloseSources();
  return true;
}

std::optional<v1::MismatchBatch> PairRun::TakeMismatchBatch() {
  if (is_settled()) return std::nullopt;
  if (const std::vector<Element> more = tally_->TakeListed(); !more.empty()) {
    listed_.erase(listed_.begin(),
                  listed_.begin() + static_cast<ptrdiff_t>(std::exchange(listed_sent_, 0)));
    listed_.insert(listed_.end(), more.begin(), more.end());
  }
  if (listed_.size() - listed_sent_ <= kMismatchesPerMessage) return std::nullopt;
  v1::MismatchBatch batch;
  batch.set_pair_id(summary_.pair_id());
  MoveMismatches(kMismatchesPerMessage, summary_.shape(), *batch.mutable_mismatches());
  return batch;
}

void PairRun::TakeSummary(const Backend& backend, v1::Summary& summary) {
  summary.Swap(&summary_);
  summary_.set_verdict(summary.verdict());
  summary.set_backend(backend.NameFor(memory_));
  if (is_settled()) return;
  Summarize(plan_, tally_->Total(), element_count_, summary);
  summary.set_mismatches_shortened(std::min(ListLimit(plan_.in_force), summary.mismatch_count()) >
                                   kMaxListedPerPair);
  MoveMismatches(listed_.size() - listed_sent_, summary.shape(), *summary.mutable_mismatches());
}

void PairRun::MoveMismatches(size_t count, const v1::Shape& shape,
                             google::protobuf::RepeatedPtrField<v1::Element>& out) {
  for (; count > 0; --count) {
    out.Add(DescribeElement(listed_[listed_sent_++], plan_.plan, shape));
  }
}

void PairRun::Fail(v1::Reason reason) {
  summary_.set_verdict(v1::VERDICT_FAIL);
  summary_.add_reasons(reason);
}

bool PairRun::Holds(const absl::Status& status, v1::ErrorReason reason, std::string_view field) {
  if (status.ok()) return true;
  summary_.set_verdict(v1::VERDICT_ERROR);
  *summary_.mutable_error() = PairError(name(), field, status, reason);
  CloseSources();
  return false;
}

}  // namespace tensorcmp
