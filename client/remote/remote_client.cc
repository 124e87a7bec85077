#include "client/lib/holders.h"
#include "client/remote/dispatcher.h"
#include "client/remote/split_pair.h"
#include "core/explain/explain.h"

namespace tensorcmp {
namespace {

class RemoteClient final : public Client {
 public:
  RemoteClient(const std::string& address, const RemoteOptions& options)
      : connection_(address, options) {}

  std::string_view address() const override { return connection_.address(); }
  Lease KeepHandlesOpen() override { return KeptCall::Hold(kept_); }

 protected:
  absl::Status Run(std::span<const Job> jobs, const v1::Options& options, const Advance& advance,
                   Results& results) override {
    const auto start = std::chrono::steady_clock::now();
    const Dispatch dispatch = [&](std::span<const Job> some, Results& answers) {
      if (some.empty()) return absl::OkStatus();
      PairQueue queue(some, connection_.options(), answers);
      return Dispatcher(connection_, *kept_, options, queue).Run(advance, start);
    };
    TENSORCMP_ASSIGN_OR_RETURN(const std::vector<Job> rest,
                               RunHugePairs(jobs, options, dispatch, results));
    TENSORCMP_RETURN_IF_ERROR(dispatch(rest, results));
    for (const Job& job : jobs) {
      const bool explains = (job.pair->options ? *job.pair->options : options).explain();
      if (!explains || !LacksDiagnosis(*results.summary(job.id))) continue;
      results.Change(job.id, [&](v1::Summary& summary) { ExplainHere(job, advance, summary); });
    }
    return absl::OkStatus();
  }

 private:
  using Dispatch = std::function<absl::Status(std::span<const Job>, Results&)>;

  // Answers in parts the pairs that are more than one stream's share. Returns the other jobs.
  absl::StatusOr<std::vector<Job>> RunHugePairs(std::span<const Job> jobs,
                                                const v1::Options& options,
                                                const Dispatch& dispatch, Results& results) const {
    const RemoteOptions& remote = connection_.options();
    TENSORCMP_ASSIGN_OR_RETURN(const CheckedOptions checked, CheckOptions(options));
    int64_t share = 0;
    for (const Job& job : jobs) share += job.pair->ComparedBytes() / std::max(remote.streams, 1);
    std::vector<Job> rest, part_jobs;
    std::vector<SplitPair> splits;
    std::deque<TensorPair> parts;
    for (const Job& job : jobs) {
      const bool is_huge =
          job.pair->ComparedBytes() > share && !remote.file_ranges && !remote.expected_file_ranges;
      std::optional<SplitPair> split = is_huge ? SplitPair::Of(job, checked, parts) : std::nullopt;
      split ? splits.push_back(*std::move(split)) : rest.push_back(job);
    }
    for (const TensorPair& part : parts) part_jobs.push_back({&part, std::ssize(part_jobs), true});
    Results answers(Results::Storage::kInMemory);
    // A server of an earlier release refuses the parts, and then gets the pairs whole.
    absl::Status status = dispatch(part_jobs, answers);
    if (!status.ok() && !absl::IsInvalidArgument(status)) return status;
    for (const std::string& device : answers.devices()) results.AddDevice(device);
    for (const SplitPair& split : splits) {
      std::optional<v1::Summary> summary = status.ok() ? split.Join(answers) : std::nullopt;
      summary ? split.job().Answer(*std::move(summary), results) : rest.push_back(split.job());
    }
    return rest;
  }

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
    NameHolders(*job.pair, summary);
  }

  Connection connection_;
  const std::shared_ptr<KeptCall> kept_ = std::make_shared<KeptCall>();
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
