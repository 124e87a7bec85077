#include "server/service.h"
#include "tests/support/data.h"

namespace tensorcmp {
namespace {

class NamedBackend final : public Backend {
 public:
  explicit NamedBackend(std::string_view name) : name_(name) {}
  std::string_view name() const override { return name_; }
  std::string description() const override { return ""; }
  absl::Status Run(std::span<const Span> /*spans*/) override { return absl::OkStatus(); }

 private:
  std::string_view name_;
};

TEST(Access, HandlesAreForLocalPeersUnlessAFlagSaysOtherwise) {
  const NamedBackend gpu("cuda");
  for (const char* peer : {"unix:", "unix:/run/a", "unix-abstract:a", "ipv4:127.0.0.1:1",
                           "ipv4:127.8.9.1:1", "ipv6:%5B::1%5D:1"}) {
    EXPECT_EQ(AccessFor(peer, gpu, {}).handles, absl::OkStatus()) << peer;
  }
  for (const char* peer : {"ipv4:192.0.2.127:1", "ipv4:12.7.0.1:1", "ipv6:%5B::12%5D:1",
                           "ipv6:%5B2001:db8::1%5D:1", "vsock:3:1", "unknown", ""}) {
    EXPECT_THAT(AccessFor(peer, gpu, {}).handles,
                IsError(absl::StatusCode::kPermissionDenied, "--allow-remote-handles"))
        << peer;
    EXPECT_EQ(AccessFor(peer, gpu, {.allow_remote_handles = true}).handles, absl::OkStatus());
  }
}

TEST(Access, ARefusedHandleIsThatPairsError) {
  const Report report = CompareJson(R"({"pairs": [{"actual": {"values": [1]}, "expected":
          {"dtype": "DATA_TYPE_U8", "shape": {"dims": [1]}, "deviceHandle": {}}}]})",
                                    AccessFor("ipv4:192.0.2.1:1", NamedBackend("cuda"), {}))
                            .value();
  EXPECT_EQ(report.summaries(0).error().reason(), v1::ERROR_REASON_DEVICE_HANDLE);
  EXPECT_EQ(report.summaries(0).error().code(),
            static_cast<int>(absl::StatusCode::kPermissionDenied));
  EXPECT_THAT(report.summaries(0).error().message(), testing::HasSubstr("192.0.2.1"));
}

}  // namespace
}  // namespace tensorcmp
