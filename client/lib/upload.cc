#include "client/lib/upload.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <mutex>

#include "core/metadata.h"
#include "core/pair_run.h"

namespace tensorcmp {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;

constexpr std::chrono::seconds kGiveUpWait{5};

void HoldForEver(std::vector<Lease> leases) {
  static std::mutex mutex;
  static auto* const held = new std::vector<std::vector<Lease>>;
  const std::scoped_lock lock(mutex);
  held->push_back(std::move(leases));
}

}  // namespace

Upload::Upload(std::shared_ptr<Channel> channel, Duration silence, std::stop_token stop)
    : channel_(std::move(channel)), silence_(silence), stop_(std::move(stop)) {
  channel_->Authorize(context_);
  context_.AddMetadata(kHeartbeatHeader, std::to_string(silence.count() / 4));
}

// Only an exception from a source leads here with the call still open.
Upload::~Upload() {
  if (stream_ == nullptr || has_ended_) return;
  if (reader_.valid() && !held_.empty()) {
    stream_->WritesDone();
    reader_.wait_for(kGiveUpWait);
  }
  context_.TryCancel();
  End();
}

std::optional<std::string> Upload::Begin(const v1::Options& options) {
  stream_ = channel_->stub.CompareStream(&context_);
  stream_->WaitForInitialMetadata();
  has_heard_ = true;
  const auto& headers = context_.GetServerInitialMetadata();
  const auto admitted = headers.find(kAdmittedHeader);
  is_open_ = admitted != headers.end();
  reader_ = std::async(std::launch::async, [this] { ReadResponses(); });
  if (!is_open_) return std::nullopt;
  *request_.mutable_options() = options;
  Write();
  return std::string(admitted->second.data(), admitted->second.size());
}

void Upload::Send(const Shipment& shipment, Packed packed) {
  const v1::Pair& header = packed.header;
  held_.insert(held_.end(), packed.held.begin(), packed.held.end());
  holds_memory_ = !held_.empty();
  copied_bytes_ += packed.copied_bytes;
  *request_.mutable_header() = header;
  Write();
  sent_ids_.push_back(header.pair_id());
  const int64_t count = shipment.pair().ComparedCount();
  if (packed.refusal) {
    own_errors_[sent_ids_.size() - 1] = *std::move(packed.refusal);
  } else if (std::ranges::any_of(OperandsOf(header), &v1::Operand::has_streamed) && count > 0) {
    SendChunks(shipment.pair(), header, count);
  }
}

void Upload::SendChunks(const TensorPair& pair, const v1::Pair& header, int64_t count) {
  ByRole<const Tensor*> streamed = pair.operands();
  int64_t element_bytes = 0;
  for (int role = 0; role < kRoleCount; ++role) {
    if (!OperandsOf(header)[role]->has_streamed()) streamed[role] = nullptr;
    if (streamed[role] != nullptr) element_bytes += SizeBytes(streamed[role]->type);
  }
  // A power of two, so that the server can use every chunk where it lies.
  const auto largest = static_cast<int64_t>(std::bit_floor<uint64_t>(kChunkBytes / element_bytes));
  for (int64_t first = 0; first < count && is_open(); first += largest) {
    const int64_t size = std::min(largest, count - first);
    if (answered_ == std::ssize(sent_ids_) || !FillChunk(streamed, header.name(), first, size)) {
      sent_elements_ += count - first;
      return;
    }
    Write();
    sent_elements_ += size;
    streamed_bytes_ += size * element_bytes;
  }
}

bool Upload::FillChunk(const ByRole<const Tensor*>& streamed, std::string_view name, int64_t first,
                       int64_t count) {
  v1::Chunk& chunk = *request_.mutable_chunk();
  chunk.set_first_element(first);
  const ByRole<std::string*> fields = {chunk.mutable_actual(), chunk.mutable_expected(),
                                       chunk.mutable_bound()};
  const auto fill = [&](const Tensor& tensor, std::string& field) -> absl::Status {
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, tensor.source->Read(first, count));
    const int64_t size = SizeBytes(tensor.type, count);
    if (const Memory memory = tensor.source->memory(); !memory.is_host()) {
      field.resize(size);
      return CopyWithGpu(memory.gpu, field.data(), bytes.data, size);
    }
    field.assign(reinterpret_cast<const char*>(bytes.data), size);
    return absl::OkStatus();
  };
  for (int role = 0; role < kRoleCount; ++role) {
    if (streamed[role] == nullptr) continue;
    if (const absl::Status status = fill(*streamed[role], *fields[role]); !status.ok()) {
      own_errors_[sent_ids_.size() - 1] =
          PairError(name, kRoleNames[role], status, v1::ERROR_REASON_READ);
      return false;
    }
  }
  return true;
}

Upload::Ending Upload::Finish() {
  request_.mutable_finish()->set_pair_count(std::ssize(sent_ids_));
  Write();
  stream_->WritesDone();
  Ending ending = End();
  TakeSummaries(ending);
  return ending;
}

// A cancel would hide the server's status, so with handles out the writer gets time to half-close
// and hear it.
void Upload::Watch(Duration elapsed) {
  quiet_for_ = has_heard_.exchange(false) || has_read_all_ ? Duration() : quiet_for_ + elapsed;
  if (quiet_for_ >= silence_) was_silent_ = true;
  const bool is_stopped = stop_.stop_requested();
  if (is_stopped) stopped_for_ += elapsed;
  if (was_silent_ || (is_stopped && (!holds_memory_ || stopped_for_ >= kGiveUpWait))) {
    context_.TryCancel();
  }
}

Upload::Ending Upload::End() {
  has_ended_ = true;
  if (reader_.valid()) reader_.wait();
  Ending ending{stream_->Finish()};
  ending.is_from_server = context_.GetServerTrailingMetadata().contains(kReleasedTrailer);
  if (!ending.is_from_server && !held_.empty()) HoldForEver(std::move(held_));
  held_.clear();
  return ending;
}

void Upload::TakeSummaries(Ending& ending) {
  Report& report = builder_.report();
  const auto ids_match = [&] {
    const auto most = std::min<size_t>(report.summaries_size(), sent_ids_.size());
    return std::ranges::equal(report.summaries(), std::span(sent_ids_).first(most), {},
                              &v1::Summary::pair_id);
  };
  const bool is_whole = report.verdict() != v1::VERDICT_UNSPECIFIED &&
                        report.summaries_size() == std::ssize(sent_ids_);
  if (!ids_match() || (ending.status.ok() && !is_whole)) {
    ending.status = {grpc::StatusCode::DATA_LOSS, "its summaries are not those of the pairs sent"};
    return;
  }
  for (v1::Summary& summary : *report.mutable_summaries()) {
    // The server only saw that the chunks stopped.
    const auto own = own_errors_.find(ending.summaries.size());
    if (own != own_errors_.end() && summary.error().reason() == v1::ERROR_REASON_CHUNK) {
      *summary.mutable_error() = own->second;
    }
    ending.summaries.push_back(std::move(summary));
  }
}

void Upload::Write() { is_open_ = is_open() && stream_->Write(request_); }

void Upload::ReadResponses() {
  for (v1::CompareStreamResponse response; stream_->Read(&response);) {
    has_heard_ = true;
    if (response.has_summary()) {
      ++answered_;
      answered_elements_ += response.summary().element_count();
    }
    builder_.Add(std::exchange(response, {}));
  }
  has_read_all_ = true;
}

}  // namespace tensorcmp
