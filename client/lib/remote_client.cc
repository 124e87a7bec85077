#include "client/lib/dispatch.h"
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
    Conclude(checked.total_gates, report);
    return report;
  }

 private:
  Connection connection_;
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
