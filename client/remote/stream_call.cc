#include "client/remote/stream_call.h"

#include <algorithm>
#include <bit>

#include "core/pass/open_pair.h"
#include "core/sources/unpacked.h"

namespace tensorcmp {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;
constexpr std::chrono::seconds kGiveUpWait{5};

void LeakLeases(const std::vector<Lease>& leases) {
  static std::mutex mutex;
  static auto* const held = new std::vector<std::vector<Lease>>;
  const std::scoped_lock lock(mutex);
  held->push_back(leases);
}

}  // namespace

// The call is still open only if it is parked, or if a source has thrown.
StreamCall::~StreamCall() {
  if (queue_ == nullptr) WriteFinish();
  if (!has_ended_) End(held_.empty() ? Duration() : kGiveUpWait);
}

std::optional<Admission> StreamCall::Begin(const v1::Options& options) {
  options_ = options;
  overrides_options_ = admission_.has_value();
  if (overrides_options_) return admission_;
  admission_ = stream_->AwaitAdmission();
  is_open_ = admission_.has_value();
  *stream_->request().mutable_options() = options;
  Write();
  return admission_;
}

bool StreamCall::Park() {
  // Memory that is no longer compared must not pile up.
  const bool is_worth_keeping = !named_.empty() && held_.size() <= 2 * named_.size() &&
                                streamed_bytes_ + copied_bytes_ == 0 && sent_pairs_ < kCallPairs;
  const auto is_done = [this] { return answered_pairs_ == sent_pairs_ || !is_open(); };
  if (!is_worth_keeping || !stream_->AwaitResponses(is_done) || !is_open()) return false;
  for (auto& [handle, leases] : held_) leases.resize(1);
  const std::scoped_lock lock(mutex_);
  queue_ = nullptr;
  return true;
}

void StreamCall::Resume(PairQueue& queue, std::stop_token stop) {
  const std::scoped_lock lock(mutex_);
  queue_ = &queue, stop_ = std::move(stop);
  named_.clear(), is_stored_.clear();
  earlier_pairs_ = sent_pairs_, sent_elements_ = answered_elements_ = 0;
  quiet_for_ = stopped_for_ = {};
}

void StreamCall::Send(size_t pair, PreparedPair prepared) {
  for (const auto& [handle, lease] : prepared.held)
    held_[handle].push_back(lease), named_.insert(handle);
  if (overrides_options_ && !prepared.header.has_options())
    *prepared.header.mutable_options() = options_;
  holds_memory_ = !held_.empty();
  copied_bytes_ += prepared.copied_bytes;
  if (!prepared.refusal) prepared.refusal = SendAbsent(pair, prepared.header);
  {
    const std::scoped_lock lock(mutex_);
    unanswered_.push_back({pair, prepared.refusal});
  }
  ++sent_pairs_;
  *stream_->request().mutable_header() = prepared.header;
  Write();
  const TensorPair& tensors = queue_->pairs()[pair].pair();
  const int64_t count = tensors.ComparedCount();
  if (!prepared.refusal && count > 0 &&
      std::ranges::any_of(OperandsOf(prepared.header), &v1::Operand::has_streamed)) {
    SendChunks(tensors, prepared, count);
  }
}

std::optional<v1::Error> StreamCall::SendAbsent(size_t pair, const v1::Pair& header) {
  RoutedPair& routed = queue_->pairs()[pair];
  const ByRole<const v1::Operand*> operands = OperandsOf(header);
  for (int role = 0; role < kRoleCount; ++role) {
    const std::string& sha256 = operands[role]->stored().sha256();
    if (sha256.empty()) continue;
    if (!is_stored_.contains(sha256)) LookUp(pair);
    if (is_stored_[sha256]) continue;
    const absl::Status status = Upload(*routed.pair().operands()[role]);
    if (!status.ok()) {
      return PairError(header.name(), kRoleNames[role],
                       Within("the server's store lacks it", status), v1::ERROR_REASON_READ);
    }
    is_stored_[sha256] = true;
    routed.NoteUpload(role);
  }
  return std::nullopt;
}

void StreamCall::LookUp(size_t first_pair) {
  constexpr size_t kLookupPairs = 1024;
  is_stored_.clear();
  v1::References& asked = *stream_->request().mutable_lookup() = {};
  const std::span<const RoutedPair> rest = queue_->pairs().subspan(first_pair);
  for (const RoutedPair& each : rest.first(std::min(kLookupPairs, rest.size()))) {
    for (const Tensor* tensor : each.pair().operands()) {
      const std::string_view sha256 = tensor != nullptr ? tensor->source->sha256() : "";
      if (!sha256.empty() && is_stored_.emplace(sha256, true).second) asked.add_sha256(sha256);
    }
  }
  awaits_absent_ = true;
  Write();
  is_open_ = is_open() && stream_->AwaitResponses([this] { return !awaits_absent_; });
  if (!is_open_) return;
  for (const std::string& sha256 : absent_.sha256()) is_stored_[sha256] = false;
}

absl::Status StreamCall::Upload(const Tensor& tensor) {
  const int64_t count = CountOf(tensor.shape), step = CountIn(tensor.type, kChunkBytes);
  for (int64_t first = 0; first < count && is_open(); first += step) {
    const int64_t size = std::min(step, count - first);
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes,
                               ReadOnHost(*tensor.source, tensor.type, first, size));
    v1::Upload& upload = *stream_->request().mutable_upload();
    upload.set_sha256(first == 0 ? tensor.source->sha256() : "");
    upload.set_size_bytes(first == 0 ? tensor.size_bytes() : 0);
    upload.mutable_data()->assign(AsText(bytes, SizeBytes(tensor.type, size)));
    streamed_bytes_ += std::ssize(upload.data());
    Write();
  }
  return absl::OkStatus();
}

void StreamCall::SendChunks(const TensorPair& pair, const PreparedPair& prepared, int64_t count) {
  const v1::Pair& header = prepared.header;
  ByRole<const Tensor*> operands = pair.operands();
  if (prepared.mask) operands[kMask] = &*prepared.mask;
  const bool is_scaled = operands[kActualScale] != nullptr || operands[kExpectedScale] != nullptr;
  if (NeedsRms(header.has_options() ? header.options() : options_, is_scaled) &&
      !SendRound(operands, header, count, kExpectedRound)) {
    sent_elements_ += count;
    return;
  }
  SendRound(operands, header, count, kPairRound);
}

bool StreamCall::SendRound(const ByRole<const Tensor*>& operands, const v1::Pair& header,
                           int64_t count, Round round) {
  StreamedOperands streamed{operands};
  int64_t tile_bytes = 0;
  for (int role = 0; role < kRoleCount; ++role) {
    if (!OperandsOf(header)[role]->has_streamed() || !RolesOf(round)[role]) {
      streamed.tensors[role] = nullptr;
    }
    if (streamed.tensors[role] == nullptr) continue;
    // A scale that is streamed is flat.
    const uint64_t block =
        role < kTensorRoles ? 1 : operands[SideOf(role)]->quantization->blocks.block.front();
    streamed.types.Add(role, streamed.tensors[role]->type, std::countr_zero(block));
    tile_bytes += streamed.types.Bytes(role, kTileElements);
  }
  if (tile_bytes == 0) return true;
  // The size is a power of two, so that the server can use every chunk in place.
  const auto largest =
      static_cast<int64_t>(std::bit_floor<uint64_t>(kChunkBytes / tile_bytes)) * kTileElements;
  for (int64_t first = 0; first < count && is_open(); first += largest) {
    const int64_t size = std::min(largest, count - first);
    if (answered_pairs_ == sent_pairs_ || !FillChunk(streamed, header.name(), first, size)) {
      if (round == kPairRound) sent_elements_ += count - first;
      return false;
    }
    Write();
    if (round == kPairRound) sent_elements_ += size;
    streamed_bytes_ += size * tile_bytes / kTileElements;
  }
  return true;
}

bool StreamCall::FillChunk(const StreamedOperands& streamed, std::string_view name, int64_t first,
                           int64_t count) {
  v1::Chunk& chunk = *stream_->request().mutable_chunk();
  chunk.set_first_element(first);
  const OperandTypes& types = streamed.types;
  for (int role = 0; role < kRoleCount; ++role) {
    std::string& field = MutableBytes(chunk, role);
    field.clear();  // The message may be an earlier pair's.
    const Tensor* tensor = streamed.tensors[role];
    if (tensor == nullptr) continue;
    const absl::StatusOr<Bytes> bytes = ReadOnHost(
        *tensor->source, tensor->type, types.Stored(role, first), types.Stored(role, count));
    if (!bytes.ok()) {
      const std::scoped_lock lock(mutex_);
      if (unanswered_.empty()) return false;
      unanswered_.back().own_error =
          PairError(name, kRoleNames[role], bytes.status(), v1::ERROR_REASON_READ);
      return false;
    }
    field.assign(AsText(*bytes, types.Bytes(role, count)));
  }
  return true;
}

void StreamCall::WriteFinish() {
  stream_->request().mutable_finish()->set_pair_count(static_cast<int64_t>(sent_pairs_));
  Write();
}

ClientStream::FinalStatus StreamCall::Finish() {
  WriteFinish();
  ClientStream::FinalStatus ending = End(Duration::max());
  const std::scoped_lock lock(mutex_);
  if (is_out_of_order_ || (ending.status.ok() && (!has_outcome_ || !unanswered_.empty()))) {
    ending.status = {grpc::StatusCode::DATA_LOSS, "its summaries are not those of the pairs sent"};
  }
  return ending;
}

// A cancel would hide the server's status, so with handles open the sender gets time to receive it.
void StreamCall::Watch(Duration elapsed) {
  quiet_for_ = stream_->ConsumeActivity() ? Duration() : quiet_for_ + elapsed;
  if (quiet_for_ >= silence_) was_silent_ = true;
  const bool is_stopped = stop_.stop_requested();
  if (is_stopped) stopped_for_ += elapsed;
  if (was_silent_ || (is_stopped && (!holds_memory_ || stopped_for_ >= kGiveUpWait))) {
    stream_->Abandon();
  }
}

ClientStream::FinalStatus StreamCall::End(Duration longest) {
  has_ended_ = true;
  ClientStream::FinalStatus ending = stream_->Close(longest);
  for (const auto& [handle, leases] : held_) {
    if (!ending.is_from_server) LeakLeases(leases);
  }
  held_.clear();
  return ending;
}

void StreamCall::Receive(v1::CompareStreamResponse& response) {
  const std::scoped_lock lock(mutex_);
  has_outcome_ |= response.outcome().verdict() != v1::VERDICT_UNSPECIFIED;
  if (response.has_absent() && awaits_absent_) {
    absent_.Swap(response.mutable_absent());
    awaits_absent_ = false;
  }
  if (!response.has_summary() && !response.has_mismatch_batch()) return;
  const int64_t id =
      response.has_summary() ? response.summary().pair_id() : response.mismatch_batch().pair_id();
  is_out_of_order_ |=
      unanswered_.empty() || queue_->pairs()[unanswered_.front().pair].job().id != id;
  if (is_out_of_order_) return;
  const auto& [pair, own_error] = unanswered_.front();
  if (response.has_mismatch_batch()) {
    return queue_->AddMismatches(
        pair, std::move(*response.mutable_mismatch_batch()->mutable_mismatches()));
  }
  v1::Summary& summary = *response.mutable_summary();
  // The server only saw that the chunks stopped, or that a scale or an upload never came.
  constexpr std::array kSeen = {v1::ERROR_REASON_CHUNK, v1::ERROR_REASON_OPERAND,
                                v1::ERROR_REASON_STORE};
  if (own_error && std::ranges::count(kSeen, summary.error().reason()) > 0) {
    *summary.mutable_error() = *own_error;
  }
  answered_elements_ += summary.element_count();
  queue_->Answer(pair, std::move(summary));
  unanswered_.pop_front();
  ++answered_pairs_;
}

}  // namespace tensorcmp
