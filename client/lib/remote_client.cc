#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <map>
#include <thread>

#include "client/lib/client.h"
#include "core/address.h"
#include "core/pair_run.h"
#include "core/text.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "tensorcmp/v1/service.grpc.pb.h"

namespace tensorcmp {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;
constexpr std::chrono::seconds kConnectTimeout{4};

std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  // A farm's http_proxy is for downloads; tensors should never go through it.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise a client inherits the reconnection delay of an earlier one that found no server.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Only pings notice a frozen server.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 40'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

absl::Status Unreachable(const std::string& address, std::string_view cause) {
  return absl::UnavailableError(
      absl::StrCat("the server at ", Printable(address), " is not available: ", cause));
}

// Waits for the first attempt to end. If it failed, the call that follows gets gRPC's reason.
absl::Status Connect(grpc::Channel& channel, const std::string& address) {
  const auto deadline = std::chrono::system_clock::now() + kConnectTimeout;
  for (auto state = channel.GetState(true);
       state == GRPC_CHANNEL_IDLE || state == GRPC_CHANNEL_CONNECTING;
       state = channel.GetState(true)) {
    if (!channel.WaitForStateChange(state, deadline)) {
      return Unreachable(address,
                         absl::StrCat("no answer in ", kConnectTimeout.count(), " seconds"));
    }
  }
  return absl::OkStatus();
}

absl::Status FromGrpc(const grpc::Status& status, const std::string& address) {
  const std::string message = Printable(status.error_message());
  switch (status.error_code()) {
    case grpc::StatusCode::OK:
      return absl::OkStatus();
    case grpc::StatusCode::INVALID_ARGUMENT:
      return Invalid(message);
    case grpc::StatusCode::UNAVAILABLE:
      return Unreachable(address, message);
    default:
      break;
  }
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  return {code, absl::StrCat("the call to ", Printable(address), " ended with ",
                             absl::StatusCodeToString(code), message.empty() ? "" : ": ", message)};
}

// One CompareStream call. The calling thread writes while a second one reads.
class Upload {
 public:
  explicit Upload(v1::ComparisonService::Stub& stub)
      : stream_(stub.CompareStream(&context_)), reader_([this] { ReadResponses(); }) {}

  // Only an exception gets here before Finish.
  ~Upload() {
    if (!reader_.joinable()) return;
    context_.TryCancel();
    reader_.join();
  }

  void SendOptions(const v1::Options& options) {
    *request_.mutable_options() = options;
    Write();
  }

  void SendPair(const TensorPair& pair, const v1::Pair& header,
                const std::function<void(int64_t)>& advance) {
    *request_.mutable_header() = header;
    Write();
    const int64_t count = StreamedCount(pair);
    int64_t element_bytes = 0;
    for (const Tensor* tensor : pair.operands())
      element_bytes += tensor ? SizeBytes(tensor->type) : 0;
    for (int64_t first = 0; first < count && is_open_;) {
      // A power of two, so that the server can use every chunk where it lies.
      const auto largest =
          static_cast<int64_t>(std::bit_floor<uint64_t>(kChunkBytes / element_bytes));
      const int64_t size = std::min(largest, count - first);
      if (answered_ > header.pair_id() || !FillChunk(pair, header, first, size)) {
        advance(count - first);
        return;
      }
      Write();
      advance(size);
      first += size;
    }
  }

  absl::StatusOr<Report> Finish(int64_t pair_count, const std::string& address) {
    request_.mutable_finish()->set_pair_count(pair_count);
    Write();
    stream_->WritesDone();
    reader_.join();
    TENSORCMP_RETURN_IF_ERROR(FromGrpc(stream_->Finish(), address));
    TENSORCMP_ASSIGN_OR_RETURN(Report report, builder_.Finish(pair_count));
    for (const auto& [index, error] : read_errors_) {
      // The server only saw that the chunks stopped.
      v1::Summary& summary = *report.mutable_summaries(static_cast<int>(index));
      if (summary.error().reason() == v1::ERROR_REASON_CHUNK) *summary.mutable_error() = error;
    }
    return report;
  }

 private:
  // 0 for a pair that the server answers from its header alone.
  static int64_t StreamedCount(const TensorPair& pair) {
    if (!pair.actual || !pair.expected) return 0;
    for (const Tensor* tensor : pair.operands()) {
      if (tensor != nullptr && tensor->shape != pair.expected->shape) return 0;
    }
    return ElementCount(pair.expected->shape).value_or(0);
  }

  bool FillChunk(const TensorPair& pair, const v1::Pair& header, int64_t first, int64_t count) {
    v1::Chunk& chunk = *request_.mutable_chunk();
    chunk.set_first_element(first);
    const ByRole<std::string*> fields = {chunk.mutable_actual(), chunk.mutable_expected(),
                                         chunk.mutable_bound()};
    for (int role = 0; role < kRoleCount; ++role) {
      const Tensor* tensor = pair.operands()[role];
      if (tensor == nullptr) continue;
      absl::StatusOr<Bytes> bytes = tensor->source->Read(first, count);
      if (bytes.ok() && bytes->memory != Memory::kHost)
        bytes = Invalid("GPU memory cannot be streamed");
      if (!bytes.ok()) {
        read_errors_[header.pair_id()] =
            PairError(header.name(), kRoleNames[role], bytes.status(), v1::ERROR_REASON_READ);
        return false;
      }
      fields[role]->assign(reinterpret_cast<const char*>(bytes->data),
                           SizeBytes(tensor->type, count));
    }
    return true;
  }

  // Once a write fails the call is over, and Finish says why.
  void Write() { is_open_ = is_open_ && stream_->Write(request_); }

  void ReadResponses() {
    for (v1::CompareStreamResponse response; stream_->Read(&response);) {
      if (response.has_summary()) ++answered_;
      builder_.Add(std::exchange(response, {}));
    }
  }

  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::CompareStreamRequest, v1::CompareStreamResponse>>
      stream_;
  v1::CompareStreamRequest request_;
  bool is_open_ = true;
  std::map<int64_t, v1::Error> read_errors_;
  std::atomic<int64_t> answered_ = 0;
  ReportBuilder builder_;  // The reader's, until it is joined.
  std::thread reader_;
};

class RemoteClient final : public Client {
 public:
  explicit RemoteClient(const std::string& address)
      : address_(address), channel_(MakeChannel(address)), stub_(channel_) {}

 protected:
  absl::StatusOr<Report> Run(std::span<const TensorPair> pairs, std::span<const v1::Pair> headers,
                             const v1::Options& options, const Advance& advance) override {
    TENSORCMP_RETURN_IF_ERROR(CheckAddress(address_));
    TENSORCMP_RETURN_IF_ERROR(Connect(*channel_, address_));
    Upload upload(stub_);
    upload.SendOptions(options);
    for (size_t i = 0; i < pairs.size(); ++i) upload.SendPair(pairs[i], headers[i], advance);
    return upload.Finish(std::ssize(pairs), address_);
  }

 private:
  std::string address_;
  std::shared_ptr<grpc::Channel> channel_;
  v1::ComparisonService::Stub stub_;
};

}  // namespace

std::unique_ptr<Client> MakeRemoteClient(const std::string& address) {
  return std::make_unique<RemoteClient>(address);
}

absl::Status CheckHealth(const std::string& address) {
  TENSORCMP_RETURN_IF_ERROR(CheckAddress(address));
  namespace health = grpc::health::v1;
  health::HealthCheckRequest request;
  request.set_service(v1::ComparisonService::service_full_name());
  health::HealthCheckResponse response;
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kConnectTimeout);
  health::Health::Stub stub(MakeChannel(address));
  TENSORCMP_RETURN_IF_ERROR(FromGrpc(stub.Check(&context, request, &response), address));
  if (response.status() == health::HealthCheckResponse::SERVING) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("the server at ", Printable(address), " is not serving"));
}

}  // namespace tensorcmp
