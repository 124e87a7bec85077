#include "server/service.h"

#include <algorithm>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/text.h"
#include "kernels/trace.h"
#include "net/metadata.h"
#include "net/placement.h"
#include "server/call.h"

namespace tensorcmp {
namespace {

struct Method {
  std::string_view name;
  absl::Status (Call::*work)();
};
constexpr std::array kMethods = {Method{"Compare", &Call::Compare},
                                 Method{"CompareStream", &Call::CompareStream}};

constexpr std::string_view kInfoMethod = "GetServerInfo";

std::string PathOf(std::string_view method) {
  return absl::StrCat("/", v1::ComparisonService::service_full_name(), "/", method);
}

// Answers without reading the request, which has no fields.
class InfoReply final : public grpc::ServerGenericBidiReactor {
 public:
  InfoReply(const v1::GetServerInfoResponse& info, const grpc::Status& status)
      : bytes_(Serialize(info)) {
    status.ok() ? StartWriteAndFinish(&bytes_, {}, status) : Finish(status);
  }
  void OnDone() override { delete this; }

 private:
  grpc::ByteBuffer bytes_;
};

const Method* FindMethod(std::string_view path) {
  const auto* found = std::ranges::find_if(
      kMethods, [path](const Method& method) { return path == PathOf(method.name); });
  return found == kMethods.end() ? nullptr : found;
}

std::string_view Header(const grpc::ServerContextBase& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

void AddHeartbeat(const grpc::ServerContextBase& context, ServerStream::Options& options) {
  int millis = 0;
  if (!absl::SimpleAtoi(Header(context, kHeartbeatHeader), &millis)) return;
  options.heartbeat_interval = Duration(std::max(millis, 10));
  v1::CompareStreamResponse response;
  response.mutable_heartbeat();
  options.heartbeat = Serialize(response);
}

}  // namespace

Service::Service(Backend& backend, Settings settings)
    : backend_(backend),
      settings_(std::move(settings)),
      slots_(settings_.slots),
      metrics_(backend, slots_, settings_.store.get()) {
  // Reflection lists a service only if one of its methods is not generic. This one has no name that
  // a client could know, and answers UNIMPLEMENTED without reading anything.
  using Handler = grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>;
  AddMethod(new grpc::internal::RpcServiceMethod(
      "/tensorcmp.v1.ComparisonService/-", grpc::internal::RpcMethod::BIDI_STREAMING, nullptr));
  MarkMethodRawCallback(v1::CompareRequest::descriptor()->file()->service(0)->method_count(),
                        new Handler([](grpc::CallbackServerContext*) { return nullptr; }));
}

grpc::ServerGenericBidiReactor* Service::CreateReactor(
    grpc::GenericCallbackServerContext* context) {
  if (context->method() == PathOf(kInfoMethod)) return AnswerInfo(*context);
  const Method* method = FindMethod(context->method());
  ServerStream::Options options{.idle_timeout = settings_.idle_timeout,
                                .server_stop = stop_.get_token(),
                                .call_token = call_token_};
  if (method != nullptr && method->work == &Call::CompareStream) AddHeartbeat(*context, options);
  const std::shared_ptr<ServerStream> stream = ServerStream::Make(*context, std::move(options));
  CallRecord record{std::string(method != nullptr ? method->name : "unknown"), context->peer()};

  absl::StatusOr<Slots::Slot> slot =
      method != nullptr ? Admit(*context, record)
                        : absl::UnimplementedError("no method " + Quoted(context->method()));
  if (!slot.ok()) {
    // Our own clients, which ask for heartbeats, send nothing until they have a slot.
    if (Header(*context, kHeartbeatHeader).empty()) {
      read_buffers_.ReleaseIfManyIdle();
      read_buffers_.RecordCall(kWindowBytes);
    }
    stream->End(RecordCallEnd(slot.status(), *context, record));
    return stream.get();
  }
  static const std::string machine = CurrentPlacement().boot_id();
  context->AddInitialMetadata(kAdmittedHeader, machine);
  context->AddInitialMetadata(kHardwareHeader, backend_.description());
  if (settings_.store != nullptr) {
    context->AddInitialMetadata(kStoreHeader, std::to_string(settings_.store->capacity()));
  }
  std::thread([this, context, stream, method, record, slot = *std::move(slot)]() mutable {
    const TraceRange range("tensorcmp call");
    read_buffers_.ReleaseIfManyIdle();
    stream->Accept();
    absl::Status status = (Call(*stream, backend_, AccessFor(record.peer, backend_, settings_),
                                settings_.store.get(), metrics_, record).*
                           method->work)();
    if (absl::IsCancelled(status)) status = stream->CauseOfCancel();
    read_buffers_.RecordCall(stream->received_bytes());
    slot.reset();
    record.refusal = RefusalOf(status);
    // After this the service may be gone.
    stream->End(RecordCallEnd(status, *context, record));
  }).detach();
  return stream.get();
}

grpc::ServerGenericBidiReactor* Service::AnswerInfo(grpc::ServerContextBase& context) {
  CallRecord record{std::string(kInfoMethod), context.peer()};
  const absl::Status status = CheckToken(context, record);
  v1::GetServerInfoResponse info;
  if (status.ok()) {
    info = DescribeServer(backend_, AccessFor(record.peer, backend_, settings_), slots_, settings_);
  }
  return new InfoReply(info, RecordCallEnd(status, context, record));
}

absl::Status Service::CheckToken(const grpc::ServerContextBase& context, CallRecord& record) const {
  if (settings_.token.empty()) return absl::OkStatus();
  const std::string_view header = Header(context, kAuthorizationHeader);
  const std::string_view prefix = kBearerPrefix;
  const bool is_bearer = absl::StartsWithIgnoreCase(header, prefix);
  if (is_bearer && SecretsEqual(header.substr(prefix.size()), settings_.token)) {
    return absl::OkStatus();
  }
  record.refusal = Refusal::kToken;
  return absl::UnauthenticatedError(
      is_bearer ? "the token is not this server's"
                : "the server needs a token; give --token-file, or the header "
                  "'authorization: Bearer TOKEN'");
}

absl::StatusOr<Slots::Slot> Service::Admit(const grpc::ServerContextBase& context,
                                           CallRecord& record) {
  TENSORCMP_RETURN_IF_ERROR(CheckToken(context, record));
  if (is_stopping_ || backend_.is_dead()) {
    record.refusal = Refusal::kStopping;
    return absl::UnavailableError("the server is stopping; try again");
  }
  Slots::Slot slot = slots_.Take();
  record.was_admitted = slot != nullptr;
  if (slot != nullptr) return slot;
  record.refusal = Refusal::kBusy;
  return absl::UnavailableError(
      absl::StrCat("all ", slots_.count(), " slots are in use; try again, or raise --slots"));
}

Refusal Service::RefusalOf(const absl::Status& final_status) const {
  if (absl::IsResourceExhausted(final_status)) return Refusal::kLimit;
  if (absl::IsDeadlineExceeded(final_status)) return Refusal::kStalled;
  if (!absl::IsUnavailable(final_status)) return Refusal::kNone;
  return stop_.stop_requested() ? Refusal::kStopping : Refusal::kGpuMemory;
}

grpc::Status Service::RecordCallEnd(const absl::Status& status, grpc::ServerContextBase& context,
                                    CallRecord& record) {
  record.status = status;
  record.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - record.start).count();
  metrics_.CountCall(record);
  LogCall(record);
  if (backend_.is_dead()) settings_.on_dead_gpu();
  context.AddTrailingMetadata(kReleasedTrailer, "1");
  // The message travels as metadata, of which clients take only so much.
  return {static_cast<grpc::StatusCode>(status.raw_code()),
          std::string(CutUtf8(status.message(), 2000))};
}

}  // namespace tensorcmp
