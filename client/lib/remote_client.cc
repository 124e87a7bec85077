// Sends pairs in as many calls as it takes, and puts their summaries together.
#include <algorithm>
#include <random>
#include <thread>

#include "client/lib/upload.h"
#include "core/options.h"
#include "core/totals.h"

namespace tensorcmp {
namespace {

bool UsesGpu(const TensorPair& pair) {
  return std::ranges::any_of(pair.operands(), [](const Tensor* tensor) {
    return tensor != nullptr && !tensor->source->memory().is_host();
  });
}

// Waits longer each time, and at random so that refused clients do not come back together.
class Backoff {
 public:
  explicit Backoff(std::chrono::milliseconds patience) : left_(patience) {}

  // Returns false once the patience is spent.
  bool Wait() {
    if (left_.count() <= 0) return false;
    std::random_device random;
    const std::chrono::milliseconds pause(
        std::uniform_int_distribution(longest_ / 2, longest_)(random));
    std::this_thread::sleep_for(pause);
    left_ -= pause;
    longest_ = std::min(2 * longest_, 500);
    return true;
  }

 private:
  std::chrono::milliseconds left_;
  int longest_ = 10;
};

class RemoteClient final : public Client {
 public:
  RemoteClient(const std::string& address, const RemoteOptions& options)
      : connection_(address), options_(options) {}

 protected:
  absl::StatusOr<Report> Run(std::span<const TensorPair> pairs, const v1::Options& options,
                             const Advance& advance) override {
    TENSORCMP_ASSIGN_OR_RETURN(const CheckedOptions checked, CheckOptions(options));
    TENSORCMP_RETURN_IF_ERROR(connection_.Open());
    v1::GetServerInfoResponse server;
    if (std::ranges::any_of(pairs, UsesGpu)) {
      TENSORCMP_ASSIGN_OR_RETURN(server, connection_.GetInfo());
    }
    Report report;
    std::vector<v1::Pair> headers(pairs.size());
    std::vector<Waiting> waiting;
    waiting.reserve(pairs.size());
    for (size_t i = 0; i < pairs.size(); ++i) {
      headers[i] = MakeHeader(pairs[i], static_cast<int64_t>(i));
      waiting.push_back({Shipment(pairs[i], headers[i], options_, server), report.add_summaries()});
    }
    while (!waiting.empty()) {
      TENSORCMP_ASSIGN_OR_RETURN(waiting, SendAll(waiting, options, advance));
    }

    Conclude(checked.total_gates, report);
    return report;
  }

 private:
  struct Waiting {
    Shipment shipment;
    v1::Summary* summary;
  };

  // Returns the pairs that must go again, by another route.
  absl::StatusOr<std::vector<Waiting>> SendAll(std::span<Waiting> rest, const v1::Options& options,
                                               const Advance& advance) {
    std::vector<Waiting> again;
    while (!rest.empty()) {
      TENSORCMP_ASSIGN_OR_RETURN(Report part, SendSome(rest, options, advance));
      for (v1::Summary& summary : *part.mutable_summaries()) {
        Waiting& pair = rest.front();
        rest = rest.subspan(1);
        if (pair.shipment.Reroute(summary)) {
          again.push_back(pair);
        } else {
          pair.shipment.Annotate(summary);
          *pair.summary = std::move(summary);
        }
      }
    }
    return again;
  }

  // Compares one or more of the leading pairs in one call.
  absl::StatusOr<Report> SendSome(std::span<Waiting> pairs, const v1::Options& options,
                                  const Advance& advance) {
    for (Backoff backoff(options_.patience);;) {
      Upload upload(connection_, options, advance);
      for (Waiting& pair : pairs) {
        upload.Send(pair.shipment, pair.shipment.Pack());
        if (!upload.is_open() || upload.copied_bytes() > options_.copy_bytes_per_call) break;
      }
      absl::StatusOr<Report> report = upload.Finish();
      const bool is_busy = absl::IsUnavailable(report.status()) && upload.was_released();
      if (!is_busy || !backoff.Wait()) return report;
    }
  }

  Connection connection_;
  RemoteOptions options_;
};

}  // namespace

std::unique_ptr<Client> MakeRemoteClient(const std::string& address, const RemoteOptions& options) {
  return std::make_unique<RemoteClient>(address, options);
}

absl::Status CheckHealth(const std::string& address) { return Connection(address).CheckHealth(); }

absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(const std::string& address) {
  Connection connection(address);
  TENSORCMP_RETURN_IF_ERROR(connection.Open());
  return connection.GetInfo();
}

}  // namespace tensorcmp
