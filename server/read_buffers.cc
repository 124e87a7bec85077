#include "server/read_buffers.h"

#include <grpc/event_engine/event_engine.h>

namespace tensorcmp {
namespace {

namespace engine = grpc_event_engine::experimental;

// Forwards a listener's settings, but replaces its resource quota.
class ConfigWithQuota final : public engine::EndpointConfig {
 public:
  ConfigWithQuota(const EndpointConfig& config, const grpc::ResourceQuota& quota)
      : config_(config), quota_(quota) {}

  std::optional<int> GetInt(std::string_view key) const override { return config_.GetInt(key); }
  std::optional<std::string_view> GetString(std::string_view key) const override {
    return config_.GetString(key);
  }
  void* GetVoidPointer(std::string_view key) const override {
    return key == GRPC_ARG_RESOURCE_QUOTA ? quota_.c_resource_quota() : config_.GetVoidPointer(key);
  }

 private:
  const EndpointConfig& config_;
  const grpc::ResourceQuota& quota_;
};

// Forwards to gRPC's default engine, but gives its listeners the quota.
class EngineWithQuota final : public engine::EventEngine {
 public:
  explicit EngineWithQuota(std::shared_ptr<grpc::ResourceQuota> quota) : quota_(std::move(quota)) {}

  absl::StatusOr<std::unique_ptr<Listener>> CreateListener(
      Listener::AcceptCallback on_accept, absl::AnyInvocable<void(absl::Status)> on_shutdown,
      const engine::EndpointConfig& config,
      std::unique_ptr<engine::MemoryAllocatorFactory> allocators) override {
    return default_->CreateListener(std::move(on_accept), std::move(on_shutdown),
                                    ConfigWithQuota(config, *quota_), std::move(allocators));
  }

  ConnectionHandle Connect(OnConnectCallback on_connect, const ResolvedAddress& address,
                           const engine::EndpointConfig& config, engine::MemoryAllocator allocator,
                           Duration timeout) override {
    return default_->Connect(std::move(on_connect), address, config, std::move(allocator), timeout);
  }
  bool CancelConnect(ConnectionHandle handle) override { return default_->CancelConnect(handle); }
  bool IsWorkerThread() override { return default_->IsWorkerThread(); }
  absl::StatusOr<std::unique_ptr<DNSResolver>> GetDNSResolver(
      const DNSResolver::ResolverOptions& options) override {
    return default_->GetDNSResolver(options);
  }
  void Run(Closure* closure) override { default_->Run(closure); }
  void Run(absl::AnyInvocable<void()> closure) override { default_->Run(std::move(closure)); }
  TaskHandle RunAfter(Duration delay, Closure* closure) override {
    return default_->RunAfter(delay, closure);
  }
  TaskHandle RunAfter(Duration delay, absl::AnyInvocable<void()> closure) override {
    return default_->RunAfter(delay, std::move(closure));
  }
  bool Cancel(TaskHandle handle) override { return default_->Cancel(handle); }

 private:
  const std::shared_ptr<EventEngine> default_ = engine::GetDefaultEventEngine();
  const std::shared_ptr<grpc::ResourceQuota> quota_;
};

}  // namespace

void ReadBuffers::AttachTo(grpc::ServerBuilder& builder) {
  builder.SetEventEngine(std::make_shared<EngineWithQuota>(quota_));
}

void ReadBuffers::ReleaseIfManyIdle() {
  constexpr size_t kMaxIdleBytes = 64 << 20;
  if (idle_bytes_ >= kMaxIdleBytes) Release();
}

void ReadBuffers::Release() {
  constexpr size_t kNoLimit = size_t{1} << 50;
  const std::scoped_lock lock(mutex_);
  idle_bytes_ = 0;
  quota_->Resize(0);
  quota_->Resize(kNoLimit);
}

}  // namespace tensorcmp
