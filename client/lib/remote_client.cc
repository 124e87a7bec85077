#include "client/lib/dispatch.h"
#include "core/explain/explain.h"
#include "core/options.h"

namespace tensorcmp {
namespace {

class RemoteClient final : public Client {
 public:
  RemoteClient(const std::string& address, const RemoteOptions& options)
      : connection_(address, options) {}

 protected:
  absl::StatusOr<Report> Run(std::span<const TensorPair> pairs, const v1::Options& options,
                             const Advance& advance) override {
    TENSORCMP_ASSIGN_OR_RETURN(const CheckedOptions checked, CheckOptions(options));
    std::vector<Shipment> shipments;
    shipments.reserve(pairs.size());
    for (const TensorPair& pair : pairs) {
      shipments.emplace_back(pair, MakeHeader(pair, std::ssize(shipments)), connection_.options());
    }
    TENSORCMP_ASSIGN_OR_RETURN(Report report,
                               Dispatch(connection_, options, std::move(shipments)).Run(advance));
    for (int i = 0; i < report.summaries_size(); ++i) {
      ExplainHere(pairs[i], advance, *report.mutable_summaries(i));
    }
    Conclude(checked.total_gates, report);
    return report;
  }

 private:
  // For a pair that the server could not read again. A failure here must not cost the report.
  void ExplainHere(const TensorPair& pair, const Advance& advance, v1::Summary& summary) {
    if (!WantsDiagnosis(summary) ||
        (summary.has_diagnosis() && summary.diagnosis().omitted().empty())) {
      return;
    }
    std::call_once(has_backend_, [this] { backend_ = MakeAutoBackend(); });
    const auto pause = [&] {
      advance(0);
      return absl::OkStatus();
    };
    Opener opener({});
    const auto header = std::make_shared<const v1::Pair>(MakeHeader(pair, summary.pair_id()));
    const absl::Status status =
        ExplainPair(*backend_, header, SourcesOf(pair), opener, pause, summary);
    if (!status.ok()) OmitDiagnosis(status.message(), summary);
  }

  Connection connection_;
  std::once_flag has_backend_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace

std::unique_ptr<Client> MakeRemoteClient(const std::string& address, const RemoteOptions& options) {
  return std::make_unique<RemoteClient>(address, options);
}

absl::Status CheckHealth(const std::string& address, const RemoteOptions& options) {
  return Connection(address, options).CheckHealth();
}

absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(const std::string& address,
                                                        const RemoteOptions& options) {
  return Connection(address, options).GetInfo();
}

}  // namespace tensorcmp
