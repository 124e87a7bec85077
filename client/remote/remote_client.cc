#include "client/remote/dispatcher.h"
#include "core/explain/explain.h"

namespace tensorcmp {
namespace {

class RemoteClient final : public Client {
 public:
  RemoteClient(const std::string& address, const RemoteOptions& options)
      : connection_(address, options) {}

 protected:
  absl::Status Run(std::span<const Job> jobs, const v1::Options& options, const Advance& advance,
                   Results& results) override {
    PairQueue queue(jobs, connection_.options(), results);
    TENSORCMP_RETURN_IF_ERROR(Dispatcher(connection_, options, queue).Run(advance));
    for (const Job& job : jobs) {
      const bool explains = (job.pair->options ? *job.pair->options : options).explain();
      if (!explains || !LacksDiagnosis(*results.summary(job.id))) continue;
      results.Change(job.id, [&](v1::Summary& summary) { ExplainHere(job, advance, summary); });
    }
    return absl::OkStatus();
  }

 private:
  static bool LacksDiagnosis(const v1::Summary& summary) {
    return WantsDiagnosis(summary) &&
           (!summary.has_diagnosis() || !summary.diagnosis().omitted().empty());
  }

  // For a pair that the server could not read again. A failure here must not cost the report.
  void ExplainHere(const Job& job, const Advance& advance, v1::Summary& summary) {
    std::call_once(has_backend_, [this] { backend_ = MakeAutoBackend(); });
    const auto pause = [&] {
      advance(0);
      return absl::OkStatus();
    };
    OperandOpener opener({});
    const auto header = std::make_shared<const v1::Pair>(job.Header());
    const absl::Status status =
        ExplainPair(*backend_, header, job.Sources(), opener, pause, summary);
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
