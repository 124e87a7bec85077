#include "client/lib/client.h"
#include "core/comparison.h"

namespace tensorcmp {
namespace {

class LocalClient final : public Client {
 public:
  explicit LocalClient(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}

 protected:
  absl::StatusOr<Report> Run(std::span<const TensorPair> pairs, std::span<const v1::Pair> headers,
                             const v1::Options& options, const Advance& advance) override {
    ReportBuilder builder;
    const auto respond = [&](v1::CompareStreamResponse response) {
      builder.Add(std::move(response));
      return absl::OkStatus();
    };
    const auto before_batch = [&](int64_t elements) {
      advance(elements);
      return absl::OkStatus();
    };
    Comparison comparison(*backend_, {respond, before_batch});
    TENSORCMP_RETURN_IF_ERROR(comparison.SetOptions(options));
    for (size_t i = 0; i < pairs.size(); ++i) {
      LocalSources sources;
      for (int role = 0; role < kRoleCount; ++role) {
        if (const Tensor* tensor = pairs[i].operands()[role]) sources[role] = tensor->source;
      }
      TENSORCMP_RETURN_IF_ERROR(comparison.Begin({Lease{}, &headers[i]}, sources));
    }
    TENSORCMP_RETURN_IF_ERROR(comparison.Finish(std::ssize(pairs)));
    return builder.Finish(std::ssize(pairs));
  }

 private:
  std::shared_ptr<Backend> backend_;
};

}  // namespace

std::unique_ptr<Client> MakeLocalClient(std::shared_ptr<Backend> backend) {
  return std::make_unique<LocalClient>(std::move(backend));
}

}  // namespace tensorcmp
